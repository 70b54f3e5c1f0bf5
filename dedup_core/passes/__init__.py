"""The passes. Each is a function of a `Rewriter` that runs until it has nothing left to do."""
