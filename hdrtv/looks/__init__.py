"""Making looks, which hold one show's own SDR to HDR grade, and writing them as LUTs."""
