"""From converted frames to a finished file, with the source's other tracks."""
