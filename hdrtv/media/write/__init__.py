"""Encoding converted frames, and muxing them with the source's other tracks into a finished file."""
