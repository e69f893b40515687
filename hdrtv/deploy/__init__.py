"""Getting engines ready for use: `doctor` tries them here, and `export` writes them for other programs."""
