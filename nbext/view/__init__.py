"""The view of a result: a widget, a still picture for saved notebooks, and a page that opens offline.

The widget and the page run one script (`nbext/static`). It asks questions, and a `Session` answers them:
live in the kernel, or beforehand for the page.
"""
