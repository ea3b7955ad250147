"""Figures, tables and the summary page."""
