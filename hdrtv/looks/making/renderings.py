"""`hdrtv.fit_rendering`: a look that undoes a known rendering, from its LUTs or its OpenColorIO views."""

from os import fspath
from pathlib import Path
from typing import Any

import numpy as np

from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.errors import InputError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, as_text, staged_file
from hdrtv.looks.down import Mapping, read_down_lut
from hdrtv.looks.look import Look
from hdrtv.looks.luts import Lut, LutCoding
from hdrtv.looks.making import likely
from hdrtv.looks.making.exact import made_exact
from hdrtv.looks.making.inversion import invert
from hdrtv.notices import log
from hdrtv.options import RenderingOptions

RESULT_VERSION = 1
_GREY_STEPS = 1024


def fit_rendering(look: Name, **options: Any) -> dict[str, Any]:
    """Write the look that undoes a rendering, and give its facts. docs/looks.md has the options."""
    chosen = RenderingOptions.checked(options)
    spare_inputs([as_text(look)], [chosen.down_lut, chosen.sdr_lut, chosen.hdr_lut, chosen.ocio])
    coding = LutCoding(*chosen.lut_coding)
    with staged_file(Path(look), chosen.overwrite) as staged:
        if chosen.down_lut:
            mapping = read_down_lut(Path(chosen.down_lut), coding)
            for notice in mapping.notices:
                log.warning(notice)
            made = made_exact(from_down_mapping(mapping.to_sdr), mapping.to_sdr)
        elif chosen.sdr_lut and chosen.hdr_lut:
            made = from_two_luts(Lut.read(Path(chosen.sdr_lut), coding), Lut.read(Path(chosen.hdr_lut), coding))
        else:
            from hdrtv.looks.making.views import view_of

            config = fspath(chosen.ocio or "")
            views = view_of(config, chosen.sdr_view or "", None), view_of(config, chosen.hdr_view or "", coding)
            made = from_two_views(*views, config)
        with staged.open("wb") as file:
            made.write(file)
    return made.facts


def _inverted(sdr: np.ndarray, pq: np.ndarray, rng: np.random.Generator) -> Look:
    return invert(sdr, pq, rng, {"version": RESULT_VERSION, "pairs": len(sdr)})


def from_down_mapping(to_sdr: Mapping) -> Look:
    """Make the look that undoes `to_sdr`, which takes linear BT.2020 in nits to BT.709 R'G'B'."""
    rng = np.random.default_rng(0)
    greys = pq_to_nits(np.linspace(0, 1, _GREY_STEPS))
    codes = to_sdr(np.repeat(greys[:, None], 3, 1)).mean(1)
    nits = likely.mastered_colours(rng, greys[np.argmax(codes > codes.max() - 0.004)])
    return _inverted(to_sdr(nits), nits_to_pq(nits), rng)


def from_two_views(to_sdr: Mapping, to_pq: Mapping, subject: str) -> Look:
    """Make the look that leads from an SDR view to an HDR view. Both views take linear scene light."""
    rng = np.random.default_rng(0)
    greys = np.repeat(np.geomspace(1e-4, 200, _GREY_STEPS)[:, None], 3, 1)
    _check_pair(to_sdr(greys).mean(1), to_pq(greys).mean(1), f"the two views of {subject}", "--sdr-view and --hdr-view")
    scene = likely.scene_colours(rng)
    return _inverted(to_sdr(scene), to_pq(scene), rng)


def from_two_luts(sdr: Lut, hdr: Lut) -> Look:
    rng = np.random.default_rng(0)
    levels = np.linspace(0, 1, _GREY_STEPS)
    values_at = _input_values(sdr)
    greys = values_at(np.repeat(levels[:, None], 3, 1))
    sdr_greys, hdr_greys = (lut.output_of(greys).mean(1) for lut in (sdr, hdr))
    hdr.check_transfer()
    for notice in hdr.notices:
        log.warning(notice)
    for lut, own in ((sdr, sdr_greys), (hdr, hdr_greys)):
        lut.check_output_range(own.min(), own.max())
        if lut.is_legal[1] and own.min() < -0.05 and np.mean(own < own.min() + 0.01) > 0.03:
            raise lut.refusal("has its black at 0, so its output is full range; leave out --lut-range, or correct it")
    pq_greys = hdr.to_pq(np.repeat(hdr_greys[:, None], 3, 1))[:, 0]
    _check_pair(sdr_greys, pq_greys, f"{sdr.path} and {hdr.path}", "--sdr-lut and --hdr-lut")
    # Greys are drawn evenly over the picture's tones, and not over codes of which a camera may use only a part.
    tones = np.maximum.accumulate(sdr_greys.clip(0, 1) + pq_greys) + 0.3 * levels
    drawn = np.interp(rng.uniform(tones[0], tones[-1], 3 * likely.COUNT // 2), tones, levels)
    values = values_at(likely.camera_codes(rng, drawn))
    pq = hdr.to_pq(hdr.output_of(values))
    kept = rng.random(len(pq)) < likely.plausibility(pq_to_nits(pq))
    return _inverted(sdr.output_of(values[kept]), pq[kept], rng)


def _input_values(lut: Lut) -> Mapping:
    """Make a map from places in a LUT's table, which are spaced evenly to the eye, to the inputs that lead there."""
    cube = lut.cube
    if cube.curves is None:
        return lambda places: cube.table_domain[0] + places * (cube.table_domain[1] - cube.table_domain[0])
    inputs = np.linspace(cube.curves_domain[0].mean(), cube.curves_domain[1].mean(), len(cube.curves))
    curve = cube.curves.mean(1)
    curve = np.maximum.accumulate(curve)
    return lambda places: np.interp(curve[0] + places * (curve[-1] - curve[0]), curve, inputs)


def _check_pair(sdr: np.ndarray, pq: np.ndarray, subject: str, options: str) -> None:
    """Refuse two renderings of the same rising greys, unless the first looks like SDR and the second like HDR."""
    if sdr.max() < 0.85 and pq.max() > sdr.max() + 0.05:
        raise InputError(f"{subject} are the wrong way round: the SDR one reaches only {sdr.max():.0%}; swap {options}")
    middle, bright = (pq_to_nits(pq[np.argmax(sdr >= level * sdr.max())]) for level in (0.4, 0.9))
    if not (sdr[-1] > sdr[0] + 0.3 and 2 < middle < 150 and middle < bright < 2500):
        raise InputError(
            f"{subject} are not an SDR and an HDR rendering of one input: "
            f"where the first gives 40% and 90%, the second gives {middle:.0f} and {bright:.0f} nits"
        )
