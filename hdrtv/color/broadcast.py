"""hdrtv's own mapping from HDR to SDR, in the manner of broadcasters' LUTs, and its inverse.

It is BT.2408's direct mapping up to a knee. Above that, a shoulder scales all three channels alike, so hues stay.
Highlights go into the super-whites: 203 nits gives 94%, and 1,000 nits 106%.
"""

import numpy as np

from hdrtv.color.channels import bottom_of, top_of
from hdrtv.color.gamut import convert_gamut, desaturate_into_gamut
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, SDR_GAMMA
from hdrtv.color.ycbcr import SUPER_WHITE

_KNEE = 0.78
_ROOM = 0.3  # The height of the shoulder. It passes EBU R 103's 105% only at 780 nits.
_SHOULDER_POWER = 1.5
_HIGHEST_COLOUR = 1.04  # All but greys are held to this, which leaves room for coding inside R 103.
_COLOURED_FROM = 0.04  # A colour's lowest channel is at least this share below its highest.
_NEAREST_TO_LIMIT = 0.995  # The inverse has no finite value at the shoulder's limit.
# A pure power is vertical at zero. There, one code of HDR would move a vivid colour's weak channel by 30 codes of SDR.
# So a channel with less than this share of the strongest one's light follows a parabola.
_TOE_LIGHT = 0.03
_TOE_SIGNAL = _TOE_LIGHT ** (1 / SDR_GAMMA)
_TOE_BEND = 1 - 1 / SDR_GAMMA  # With this, the parabola has the power's slope where they meet.


def to_sdr(nits: np.ndarray) -> np.ndarray:
    """Map linear BT.2020 in nits (..., 3) to BT.709 R'G'B' from 0 to SUPER_WHITE.

    >>> to_sdr(np.outer([26, 100, 203, 1000], np.ones(3)))[:, 0].round(2).tolist()
    [0.42, 0.74, 0.94, 1.06]
    """
    linear = convert_gamut(nits / REFERENCE_WHITE_NITS, Primaries.BT2020, Primaries.BT709)
    linear = desaturate_into_gamut(linear, Primaries.BT709)
    top = top_of(linear)[..., None].clip(1e-20, None)
    light_shares = (linear / top).clip(0, 1)
    along = light_shares / _TOE_LIGHT
    in_toe = _TOE_SIGNAL * along * (1 + _TOE_BEND * (1 - along))
    shares = np.where(along < 1, in_toe, light_shares ** (1 / SDR_GAMMA))
    direct = top ** (1 / SDR_GAMMA)
    over = (direct - _KNEE).clip(0, None)
    squeezed = over / (1 + (over / _ROOM) ** _SHOULDER_POWER) ** (1 / _SHOULDER_POWER)
    return shares * np.minimum(direct.clip(None, _KNEE) + squeezed, _highest_for(shares))


def to_sdr_below_black(nits: np.ndarray) -> np.ndarray:
    """Give `to_sdr`, but with a channel that is outside BT.709 going on below zero, so that it can be interpolated."""
    linear = convert_gamut(nits, Primaries.BT2020, Primaries.BT709)
    deficits = (linear / top_of(linear)[..., None].clip(1e-20, None)).clip(None, 0)
    rgb = to_sdr(nits)
    return rgb + top_of(rgb)[..., None] * deficits * _TOE_SIGNAL * (1 + _TOE_BEND) / _TOE_LIGHT


def to_hdr(rgb: np.ndarray) -> np.ndarray:
    """Map BT.709 R'G'B' (..., 3) to the linear BT.2020, in nits, from which `to_sdr` would make it."""
    top = top_of(rgb)[..., None]
    shares = rgb / top.clip(1e-20, None)
    used = ((top - _KNEE) / _ROOM).clip(0, _NEAREST_TO_LIMIT)
    over = _ROOM * used / (1 - used**_SHOULDER_POWER) ** (1 / _SHOULDER_POWER)
    direct = top.clip(None, _KNEE) + over
    root = np.sqrt((1 + _TOE_BEND) ** 2 - 4 * _TOE_BEND * (shares / _TOE_SIGNAL).clip(0, 1))
    in_toe = _TOE_LIGHT * (1 + _TOE_BEND - root) / (2 * _TOE_BEND)
    light_shares = np.where(shares < _TOE_SIGNAL, in_toe, shares**SDR_GAMMA)
    linear = light_shares * direct**SDR_GAMMA
    return REFERENCE_WHITE_NITS * convert_gamut(linear, Primaries.BT709, Primaries.BT2020)


def _highest_for(shares: np.ndarray) -> np.ndarray:
    """Give the limit of the highest channel, for colours whose R', G' and B' are given as shares of their highest."""
    colour = ((1 - bottom_of(shares)[..., None]) / _COLOURED_FROM).clip(0, 1)
    return SUPER_WHITE - (SUPER_WHITE - _HIGHEST_COLOUR) * colour * colour * (3 - 2 * colour)
