"""Trims: picture options for stretches of a programme."""
