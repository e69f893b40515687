"""Numbers from pixels: colour differences, likeness, light levels and flashing."""
