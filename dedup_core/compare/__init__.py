"""What differs between two snapshots: counts, costs, findings, names and text."""
