"""The readers of what earlier releases stored."""
