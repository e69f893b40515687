"""What `kunet-fast` calls a highlight, and how it sees a frame. Training and every engine must agree on these."""

from hdrtv.color.transfer import Array

# A pixel's highlight level runs from 0 where max(R', G', B') is this, to 1 where it is 1.
# Up to it the maps have no effect, so the pixel cannot flicker.
HIGHLIGHT_START = 0.75

# The peak that models are trained for, with white at 203 nits. Other displays are reached when the table is baked.
NOMINAL_PEAK_NITS = 1000.0

# A sketch is a frame at about 540 rows: max(R', G', B'), min(R', G', B'), and the change of the first.
SKETCH_PIXELS = 960 * 540
SKETCH_CHANNELS = 3
SKETCH_STEP = 16  # The graphics network halves a sketch four times, so its sides are padded to multiples of this.
CHANGE_FRAMES = 2  # The change is over this many frames, so that a repeated frame still shows it.
CHANGE_SCALE = 4.0
CELL = 2  # The graphics mask, and every map, has one value for each square of this many pixels of the sketch.


def onset(level: Array) -> Array:
    """The share of its headroom that a highlight level may get. It sets in smoothly, so that no contour shows."""
    level = level.clip(0, 1)
    return level * level * (2 - level)


def level_of(top: Array) -> Array:
    """The highlight level of max(R', G', B'). It is negative below highlights, and above 1 for super-whites."""
    return (top - HIGHLIGHT_START) / (1 - HIGHLIGHT_START)
