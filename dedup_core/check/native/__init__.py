"""Runs the upstream dialects with MLIR's ExecutionEngine."""
