"""Listing a programme's shots, and edit decision lists."""
