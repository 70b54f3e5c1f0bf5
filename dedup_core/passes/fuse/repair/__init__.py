"""Repair of loops that are tiled already and repeat work. Start at `loops`."""
