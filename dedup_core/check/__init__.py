"""Run two programs on the same inputs, and compare what they return and write.

All of this runs in the worker, where `judge` tries `inputs` on one of two executors, `native` and `xla`.
None of it uses the passes, their analyses or the op table, so a mistake there can't hide itself here.
"""
