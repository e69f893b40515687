"""Looks, which undo a known rendering. The modules here use one, and `making` makes one."""
