"""Shots and trims: finding shots, listing them, taking them from an EDL, and trimming them."""
