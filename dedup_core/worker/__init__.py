"""The one child process, which runs whatever can crash: parsers, the passes, XLA and the JIT.

`client` is what callers use, `supervisor` owns the `process`, and `server` is the loop inside it.
"""
