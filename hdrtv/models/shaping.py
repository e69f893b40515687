"""Giving a model's two curves the form that a colour table stores: a base, and the headroom above it."""

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import luminance
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.models.highlights import HIGHLIGHT_START, level_of, onset
from hdrtv.models.table import USUAL_NODES


class Shaping:
    """The default way to split two curves into base and headroom, which a kind of model may override.

    Every array is (nodes, 3), and `rgb` has the nodes' colours.
    """

    lacks_onset = False  # If so, the engine multiplies the headroom by `onset` at each pixel.

    def split(
        self, rgb: np.ndarray, base: np.ndarray, lifted: np.ndarray, display: MasteringDisplay, must_rise: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the base and the headroom, in PQ. With `must_rise`, no colour outshines a brighter one."""
        if must_rise:
            base = _dimmed_to_rise(base)
            lifted = _dimmed_to_rise(lifted)
        return base, (lifted - base) * (onset_at(rgb) > 0)

    def hlg_headroom(self, base: np.ndarray, lifted: np.ndarray) -> np.ndarray:
        return lifted - base


def onset_at(rgb: np.ndarray) -> np.ndarray:
    """Give the `onset` at a table's nodes, as (nodes, 1).

    It is 0 at the first node among the highlights too, or interpolation would lift the colours below them.
    """
    top = top_of(rgb)[..., None]
    return onset(level_of(top)) * (np.sqrt(top) - 1 / USUAL_NODES.white > HIGHLIGHT_START**0.5)


def falling(pq: np.ndarray) -> np.ndarray:
    """By how much, in PQ, each node outshines the dimmest of the brighter colours. Training only comes close to 0."""
    own = allowed = nits_to_pq(luminance(pq_to_nits(pq))).reshape([round(len(pq) ** (1 / 3))] * 3)
    for axis in range(3):
        allowed = np.flip(np.minimum.accumulate(np.flip(allowed, axis), axis), axis)
    return (own - allowed).reshape(-1, 1)


def _dimmed_to_rise(pq: np.ndarray) -> np.ndarray:
    nits = pq_to_nits(pq)
    grey = luminance(nits)[:, None].clip(1e-9, None)
    return nits_to_pq(nits * (pq_to_nits(nits_to_pq(grey) - falling(pq)) / grey).clip(0, 1))
