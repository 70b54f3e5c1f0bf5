"""Facts about a module that the passes ask for. Nothing here depends on a pass."""
