"""What to draw: which ops of a diff, folded how, and with which words."""
