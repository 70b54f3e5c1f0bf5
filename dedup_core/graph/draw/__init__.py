"""Drawing a graph of text and numbers, as SVG or DOT."""
