"""What the passes know about a module: equivalence, effects, dominance, calls and devices."""
