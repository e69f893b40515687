"""Parsing and patching the bytes of containers and bitstreams, where PyAV has no interface for it."""
