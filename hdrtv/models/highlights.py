"""What `kunet-fast` calls a highlight. Training and every engine must agree on these."""

# A pixel's highlight level runs from 0 where max(R', G', B') is this, to 1 where it is 1.
# Up to it the gain maps have no effect, so the pixel cannot flicker.
HIGHLIGHT_START = 0.75

# A pixel counts as clipped by a share that rises from 0 at this level to 1. Coding noise makes a hard limit unsteady.
CLIPPED_START = 0.96

# Each cell of the thumbnail holds the means of R', G', B', the highlight level, the clipped share, and G' squared.
THUMBNAIL_CHANNELS = 6

# The gain maps are a gain and an offset from the network, and the smooth level and the shift allowed from `banding`.
MAP_CHANNELS = 4

# The peak that models are trained for, with white at 203 nits. Other displays are reached when the table is baked.
NOMINAL_PEAK_NITS = 1000.0


def thumbnail_row_step(height: int) -> int:
    """A thumbnail reads every so many rows. More than about 540 cost time and tell nothing new."""
    return max(1, height // 540)
