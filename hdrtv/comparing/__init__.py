"""`hdrtv compare`: ranking several conversions, ours among them, against one reference."""
