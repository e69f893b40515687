"""Made-up colours, spread as those of real pictures are: mostly near neutral, and near the middle in brightness.

Where a rendering gives one SDR colour for many HDR ones, these decide which is the likely one.
"""

import numpy as np

from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import shoulder

COUNT = 300_000
_GAMUT_SHARES = {Primaries.BT709: 0.8, Primaries.P3_D65: 0.15, Primaries.BT2020: 0.05}
_USUAL_EXCESS = 0.02  # How far outside BT.709 a colour tends to lie, if it does.
_GREY_NITS = 20.0
_USUAL_PEAK_NITS = 1000.0


def _tints(rng: np.random.Generator, least: float, most: float, count: int) -> np.ndarray:
    """Draw logarithmic offsets of the channels, at scales from `least` to `most`, widest from warm to cool."""
    scales = np.exp(rng.uniform(np.log(least), np.log(most), (count, 1)))
    offsets = rng.normal(size=(count, 3)) + rng.normal(size=(count, 1)) * [1, 0, -1]
    return scales * (offsets - offsets.mean(1, keepdims=True))


def scene_colours(rng: np.random.Generator) -> np.ndarray:
    """Draw linear BT.2020 scene light (COUNT, 3), with mid grey at 0.18."""
    colours = np.exp(_tints(rng, 0.04, 2.0, COUNT))
    gamuts = rng.choice(len(_GAMUT_SHARES), COUNT, p=list(_GAMUT_SHARES.values()))
    for index, primaries in enumerate(_GAMUT_SHARES):
        colours[gamuts == index] = convert_gamut(colours[gamuts == index], primaries, Primaries.BT2020).clip(0, None)
    # Half of a vivid colour's brightness goes by its strongest channel, or blue would always be blinding.
    sizes = np.sqrt(luminance(colours) * colours.max(1))[:, None]
    return 0.18 * np.exp2(rng.normal(-0.7, 3.0, (COUNT, 1))) * colours / sizes


def mastered_colours(rng: np.random.Generator, highest_nits: float) -> np.ndarray:
    """Draw linear BT.2020 in nits. Most is mastered at 1,000 nits, and a little at `highest_nits` if that is more."""
    peaks = np.where(rng.random((COUNT, 1)) < 0.15, max(highest_nits, _USUAL_PEAK_NITS), _USUAL_PEAK_NITS)
    return peaks * shoulder(scene_colours(rng) * (_GREY_NITS / 0.18) / peaks, start=0.4, end=3)


def camera_codes(rng: np.random.Generator, levels: np.ndarray) -> np.ndarray:
    """Draw codes in 0..1 of an unknown camera space, around the greys `levels` (N,). Equal channels make grey."""
    return (levels[:, None] + _tints(rng, 0.003, 0.12, len(levels))).clip(0, 1)


def plausibility(nits: np.ndarray) -> np.ndarray:
    """Rate how likely each linear BT.2020 colour (N, 3) is, from 0 to 1.

    A camera's space is far wider than the colours that it ever meets.
    """
    in_709 = convert_gamut(nits, Primaries.BT2020, Primaries.BT709)
    outside = (-in_709.min(1) / in_709.max(1).clip(0.1, None)).clip(0, None)
    return np.exp(-outside / _USUAL_EXCESS).clip(0.01, None)
