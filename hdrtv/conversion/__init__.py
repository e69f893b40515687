"""Converting files: everything between a source on disk, the `Converter`, and a finished output."""
