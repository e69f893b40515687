"""What `kunet-fast` calls a highlight, and how it sees a frame. Training and every engine must agree on these."""

from hdrtv.color.spec import Matrix
from hdrtv.color.transfer import Array
from hdrtv.color.ycbcr import rgb_to_ycbcr

# A pixel's highlight level runs from 0 where max(R', G', B') is this, to 1 where it is 1.
# Up to it the maps have no effect, so the pixel cannot flicker.
HIGHLIGHT_START = 0.75

LUMA_WEIGHTS: tuple[float, ...] = tuple(rgb_to_ycbcr(Matrix.BT709)[0].tolist())
LEAST_HEIGHT = 0.05  # The `height_of` the most saturated colours, so that the ceiling can hold them too.

# The peak that models are trained for, with white at 203 nits. Other displays are reached when the table is baked.
NOMINAL_PEAK_NITS = 1000.0

# A sketch is a frame's max(R', G', B') at about 540 rows.
SKETCH_PIXELS = 960 * 540
CELL = 2  # The region network, the grain guard and the light budget read squares of this many pixels of the sketch.
REGION_CELL = 4  # Regions have one value for each square of this many pixels of the sketch.
NETWORK_PLANES = 7
CHANGE_SCALE = 4.0  # The region network is shown the change since an earlier frame, times this.
NETWORK_STEP = 32  # The region network halves the cells five times, so their sides are padded to multiples of this.


def onset(level: Array) -> Array:
    """The share of its headroom that a highlight level may get. It sets in smoothly, so that no contour shows."""
    level = level.clip(0, 1)
    return level * level * (2 - level)


def level_of(top: Array) -> Array:
    """The highlight level of max(R', G', B'). It is negative below highlights, and above 1 for super-whites."""
    return (top - HIGHLIGHT_START) / (1 - HIGHLIGHT_START)


def height_of(top: Array, luma: Array) -> Array:
    """Estimate the share of its lift at which white is as bright as this colour fully lifted. The ceiling limits it.

    A coloured highlight is far dimmer than a white one, so a white title on a blue sky may rise only a little.
    """
    return (onset(level_of(luma)) * luma * luma * luma).clip(LEAST_HEIGHT * onset(level_of(top)), None).clip(None, 1)
