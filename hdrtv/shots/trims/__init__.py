"""Trims files, and the picture options that they give each frame."""
