"""The pictures of a scored frame that an audit's page and a comparison's show."""

from collections.abc import Mapping

import numpy as np

from hdrtv.metrics.itp import delta_e_itp
from hdrtv.metrics.scores import Scores
from hdrtv.metrics.signal import brightened
from hdrtv.qc.pairing import Pair
from hdrtv.qc.scoring import Shown
from hdrtv.reports import views


def _shrunk(pair: Pair, scores: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the converted frame as it was scored, its reference, and the map of their Delta E ITP."""
    pq = pair.converted.signal.whole()
    reference = pair.reference.signal.whole()
    if gain := scores.get("exposure_gain"):
        pq = brightened(pq, gain)
    errors = np.concatenate(
        [
            delta_e_itp(*strips)
            for strips in zip(*(np.array_split(each, 16, 1) for each in (pq, reference)), strict=True)
        ]
    )
    own, truth, [small_errors] = (views.shrunk(each, pair.pixel_aspect) for each in (pq, reference, errors[None]))
    return own, truth, views.banded(small_errors, views.DELTA_E_SCALE)


def audit_panels(pair: Pair, scores: Scores) -> dict[str, bytes]:
    own, reference, errors = _shrunk(pair, scores)
    panels = {
        "Converted": views.tone_mapped(own),
        "Reference": views.tone_mapped(reference),
        "Converted, in nits": views.false_colour(own),
        "ΔE ITP": errors,
    }
    return {label: views.jpeg(view) for label, view in panels.items()}


def comparison_panels(frame: Shown, names: Mapping[int, str]) -> dict[str, bytes]:
    """Set the reference and the named candidates side by side, each above its nits or its errors."""
    panels: dict[str, np.ndarray] = {}
    for index in (each for each in names if each in frame.pairs):
        own, reference, errors = _shrunk(frame.pairs[index], frame.scores[index])
        if not panels:
            panels["Reference, above its nits"] = np.vstack(
                [views.tone_mapped(reference), views.false_colour(reference)]
            )
        label = f"{names[index]}, above its ΔE ITP of {frame.scores[index]['delta_e_itp']:.2f}"
        panels[label] = np.vstack([views.tone_mapped(own), errors])
    return {label: views.jpeg(view) for label, view in panels.items()}
