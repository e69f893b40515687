"""Finding cuts and dissolves in a programme's frames."""
