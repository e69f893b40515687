"""From a source file to decoded frames, with their times and colour tags."""
