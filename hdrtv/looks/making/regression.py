"""Fitting a look: a local Gaussian process from SDR colours to HDR ones, made smooth and monotonic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hdrtv.color.channels import top_of
from hdrtv.color.ictcp import pq_to_itp
from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import nits_to_pq
from hdrtv.derender.local_gp import LocalGp
from hdrtv.engines.model import Model
from hdrtv.looks.look import GUESS_DELTA_E, Look
from hdrtv.looks.making.tables import away_from_black, monotonic, nodes_for, spread
from hdrtv.models.table import Nodes

BINS = 40  # Bins along each channel, up to white. A frame gives one pair for each bin that it has colours in.
MAX_PAIRS = 150_000
# How far from the nearest seen colours the look is trusted fully, and how far at all. R'G'B' runs from 0 to 1.
NEAR = 0.1
FAR = 0.35
DELTA_E_PER_DISTANCE = 200.0  # What extrapolating costs, which a GP among close neighbours does not foresee.
EVENING = 2 / 255  # The standard deviation, in R'G'B', of the Gaussian that `_evened` smooths with.


class Samples(NamedTuple):
    rgb: np.ndarray  # (N, 3), BT.709 R'G'B'.
    pq: np.ndarray  # (N, 3), PQ BT.2020.


def sample_pairs(sdr: np.ndarray, pq: np.ndarray) -> Samples:
    """Average a frame's pairs in each bin of colour, so that rare colours count and noise does not.

    Pixels at edges weigh little, since chroma subsampling and coding part the two versions there.
    """
    roughness = top_of(np.abs(sdr - ndimage.uniform_filter(sdr, (3, 3, 1)))).ravel()
    weights = 1 / (1 + (roughness / 0.02) ** 2)
    sdr = sdr.reshape(-1, 3)
    pq = pq.reshape(-1, 3)
    bins = np.ravel_multi_index((sdr**0.75 * (BINS - 1) + 0.5).astype(np.intp).T, (2 * BINS,) * 3)
    totals = np.bincount(bins, weights)
    kept = totals > 1.5
    means = (
        np.stack([np.bincount(bins, weights * channel)[kept] for channel in (*sdr.T, *pq.T)], 1) / totals[kept, None]
    )
    return Samples(means[:, :3], means[:, 3:])


def fit_look(frames: Sequence[Samples], model: Model, facts: dict[str, object], threads: int = 1) -> Look:
    """Learn how the samples differ from the model's colour map."""
    rgb, pq = (np.concatenate(parts) for parts in zip(*frames, strict=True))
    rgb, pq = (each[:: -(-len(each) // MAX_PAIRS)] for each in (rgb, pq))
    nodes, highest = nodes_for(rgb)
    rgb = rgb.clip(0, highest)
    shape = nodes.shape
    colours = nodes.colours()
    default = nits_to_pq(model.curves_at(colours, ColorSpec())[0]).reshape(*shape, 3)
    gp = LocalGp(_warped(rgb), pq - nodes.look_up(default, rgb), threads)
    distance = gp.distance(_warped(colours), rank=2)
    closeness = ((FAR - distance) / (FAR - NEAR)).clip(0, 1)
    trust = (closeness**2 * (3 - 2 * closeness)).reshape(*shape, 1)
    near = distance < 1.5 * NEAR
    departure, variance = np.zeros((2, len(colours), 3))
    departure[near], variance[near] = gp.predict(_warped(colours[near]))
    # Beyond its data a GP swings, so the departure is carried outward from where it is known.
    sureness = (near / (variance.mean(1) + 0.002**2)).reshape(*shape, 1)
    departure = _evened(spread(departure.reshape(*shape, 3), sureness * 0.002**2), nodes)
    table = (default + trust * departure).clip(0, 1)
    table[0, 0, 0] = 0
    table = monotonic(table, trust[..., 0] ** 4 + 1e-3)
    learned = _as_delta_e(table, np.sqrt(variance).reshape(*shape, 3), nodes)
    beyond = (DELTA_E_PER_DISTANCE * (distance - 0.015).clip(0)).reshape(*shape, 1)
    deviation = np.hypot(spread(learned, near.reshape(*shape, 1) * 1.0), beyond).clip(0, 4 * GUESS_DELTA_E)
    return Look(table, trust, deviation, facts, nodes)


def _warped(rgb: np.ndarray) -> np.ndarray:
    """Stretch the shadows a little, as PQ does, before distances between colours are measured."""
    return rgb**0.75


def _evened(departure: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Smooth the nodes within a channel's first few codes. Away from black, scatter among them would amplify noise."""
    weights = np.exp(-0.5 * (np.subtract.outer(nodes.signals, nodes.signals) / EVENING) ** 2)
    evened = np.einsum("ai,bj,ck,ijkn->abcn", *[weights / weights.sum(1, keepdims=True)] * 3, departure, optimize=True)
    share = away_from_black(nodes).reshape(*nodes.shape, 1)
    return departure + share * (evened - departure)


def _as_delta_e(table: np.ndarray, deviation: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Express deviations that are independent in each channel as Delta E ITP, with that of rounding SDR to 8 bits."""
    itp = pq_to_itp(table)
    squares = sum(np.square(pq_to_itp(table + deviation * unit) - itp) for unit in np.eye(3))
    codes = 255 * nodes.signals
    squares = squares + sum(np.square(np.gradient(itp, codes, axis=axis)) for axis in range(3)) / 12
    return np.sqrt(np.sum(squares, -1, keepdims=True))
