"""What each op means: one table for a dialect, joined in `table`."""
