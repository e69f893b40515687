"""From frames to the maps that tell an engine how far to lift each highlight. It runs on the host, for every engine."""
