"""A local page on which to look through a conversion and trim it."""
