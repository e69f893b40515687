"""The pictures of a scored frame that an audit's page and a comparison's show."""

from collections.abc import Mapping

import numpy as np

from hdrtv.metrics.itp import delta_e_itp
from hdrtv.metrics.scores import Scores
from hdrtv.metrics.signal import Signal, brightened
from hdrtv.qc.pairing import Pair
from hdrtv.qc.scoring import NotableFrame
from hdrtv.reports import views


def _converted_and_errors(pair: Pair, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Give the converted frame as it was scored, and the map of its Delta E ITP, both at a panel's size."""
    pq = pair.converted.signal.whole()
    if gain := scores.get("exposure_gain"):
        pq = brightened(pq, gain)
    reference = pair.reference.signal
    errors = np.concatenate([delta_e_itp(Signal.of(pq).at(rows), reference.at(rows)) for rows in reference.strips()])
    [small_errors] = views.shrunk(errors[None], pair.pixel_aspect)
    return views.shrunk(pq, pair.pixel_aspect), views.banded(small_errors, views.DELTA_E_SCALE)


def _reference(pair: Pair) -> np.ndarray:
    return views.shrunk(pair.reference.signal.whole(), pair.pixel_aspect)


def audit_panels(pair: Pair, scores: Scores) -> dict[str, bytes]:
    own, errors = _converted_and_errors(pair, scores)
    panels = {
        "Converted": views.tone_mapped(own),
        "Reference": views.tone_mapped(_reference(pair)),
        "Converted, in nits": views.false_colour(own),
        "ΔE ITP": errors,
    }
    return {label: views.jpeg(view) for label, view in panels.items()}


def comparison_panels(frame: NotableFrame, names: Mapping[int, str]) -> dict[str, bytes]:
    """Set the reference and the named candidates side by side, each above its nits or its errors."""
    scored = [index for index in names if index in frame.pairs]
    reference = _reference(frame.pairs[scored[0]])
    panels = {"Reference, above its nits": np.vstack([views.tone_mapped(reference), views.false_colour(reference)])}
    for index in scored:
        own, errors = _converted_and_errors(frame.pairs[index], frame.scores[index])
        label = f"{names[index]}, above its ΔE ITP of {frame.scores[index]['delta_e_itp']:.2f}"
        panels[label] = np.vstack([views.tone_mapped(own), errors])
    return {label: views.jpeg(view) for label, view in panels.items()}
