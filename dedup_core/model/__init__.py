"""Plain data, which any process may hold. Nothing here imports the rest of the project."""
