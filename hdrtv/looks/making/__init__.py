"""Making a look from LUTs, from an OpenColorIO config or from a reel, and writing LUTs."""
