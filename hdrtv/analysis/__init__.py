"""Analysing frames into the maps that tell an engine how far to lift each highlight.

The analysis runs on the host, for every engine.
"""
