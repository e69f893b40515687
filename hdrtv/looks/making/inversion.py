"""A look from many colours that are known in both SDR and HDR: the table that is nearest to all of them, and smooth.

Errors count by their size and not by its square, so each node comes out at the median of the colours that reach it.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, cg

from hdrtv.color.ictcp import pq_to_itp
from hdrtv.color.lut import tetrahedra
from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import nits_to_pq
from hdrtv.looks.look import GUESS_DELTA_E, Look, range_facts
from hdrtv.looks.making.tables import away_from_black, monotonic, nodes_for, spread
from hdrtv.models import itu
from hdrtv.models.table import Nodes

CODE = 1 / 255
STIFFNESS = 0.8  # The weight against bending, counted in samples.
TIE = 5.0  # The weight that holds together nodes less than a code apart, counted in samples.
# A clipped colour has a whole range of HDR behind it, but shares its cell of the table with unclipped ones that have
# one right answer. With its full weight it would drag those far from that.
CLIPPED_WEIGHT = 0.05
SMALL_DELTA_E = 2.0  # Below this, errors count by their square.
ROUNDS = 4
STEPS = 120
_UNREACHED_SAMPLES = 0.02


def invert(sdr: np.ndarray, pq: np.ndarray, rng: np.random.Generator, facts: dict[str, object]) -> Look:
    """Fit a look to pairs of BT.709 R'G'B' and PQ BT.2020, each (N, 3). Its facts get its range and its mean error."""
    nodes, highest = nodes_for(sdr)
    shape = nodes.shape
    weights = np.where(sdr.max(1) > highest - CODE, CLIPPED_WEIGHT, 1.0)
    rounding = rng.uniform(-CODE / 2, CODE / 2, sdr.shape)  # As to eight bits.
    sdr = (sdr.clip(0, highest) + rounding).clip(0, highest)
    corners, shares = tetrahedra(nodes.side, nodes.positions(sdr))
    blend = sparse.csr_array((shares.ravel(), corners.ravel(), 4 * np.arange(len(sdr) + 1)), (len(sdr), nodes.side**3))
    plain = nits_to_pq(itu.direct(nodes.colours(), ColorSpec()))
    itp = pq_to_itp(pq)
    wanted = pq - blend @ plain
    mass = (blend.T @ weights).reshape(*shape, 1)
    means = (blend.T @ (weights[:, None] * wanted)).reshape(*shape, 3) / (mass + 1e-9)
    departure = spread(means, (mass / 10).clip(0, 1)).reshape(-1, 3)
    penalty = _penalty(nodes)
    for _ in range(ROUNDS):
        errors = np.linalg.norm(pq_to_itp(blend @ (plain + departure)) - itp, axis=1)
        weighted = blend.T @ sparse.diags_array(weights * SMALL_DELTA_E / errors.clip(SMALL_DELTA_E, None))
        departure = _solved((weighted @ blend + penalty).tocsr(), weighted @ wanted, departure)
    table = (plain + departure).clip(0, pq.max()).reshape(*shape, 3)
    table = _neutral(table)
    table[0, 0, 0] = 0
    table = monotonic(table, mass[..., 0] / (mass[..., 0] + 10) + 1e-3)
    errors = np.linalg.norm(pq_to_itp(nodes.look_up(table, sdr)) - itp, axis=1)
    total, count = (ndimage.gaussian_filter((blend.T @ each).reshape(shape), 0.6) for each in (errors, errors * 0 + 1))
    deviation = (total + 2 * GUESS_DELTA_E * _UNREACHED_SAMPLES) / (count + _UNREACHED_SAMPLES)
    facts = facts | range_facts(nodes.look_up(table, sdr[::10])) | {"delta_e_itp": round(float(errors.mean()), 2)}
    return Look(table, np.ones((*shape, 1)), deviation[..., None], facts, nodes)


def _penalty(nodes: Nodes) -> sparse.sparray:
    """Build the quadratic form that keeps a table from bending, and nearly equal colours from parting."""
    one = sparse.eye_array(nodes.side)
    codes = nodes.signals / CODE
    steps, bends = (sparse.csr_array(np.diff(np.eye(nodes.side), order, axis=0)) for order in (1, 2))
    # Near black every code shows. Beside a bright channel, the first few of another make no difference.
    lit = away_from_black(nodes)
    total = sparse.eye_array(nodes.side**3) * 1e-6
    for axis in range(3):

        def along(matrix: sparse.sparray, axis: int = axis) -> sparse.csr_array:
            first, second, third = (matrix if each == axis else one for each in range(3))
            return sparse.kron(sparse.kron(first, second), third, "csr")

        step = along(sparse.diags_array(1 / np.diff(codes)) @ steps)
        bend = along(bends)
        total = total + STIFFNESS * bend.T @ bend
        total = total + TIE * step.T @ sparse.diags_array(along(abs(steps) / 2) @ lit) @ step
    return total


def _solved(matrix: sparse.csr_array, targets: np.ndarray, start: np.ndarray) -> np.ndarray:
    scale = 1 / matrix.diagonal()
    preconditioner = LinearOperator(matrix.shape, lambda values: scale * values)
    return np.stack(
        [
            cg(matrix, *pair, rtol=1e-7, maxiter=STEPS, M=preconditioner)[0]
            for pair in zip(targets.T, start.T, strict=True)
        ],
        1,
    )


def _neutral(table: np.ndarray) -> np.ndarray:
    """Take out the faint tint that scatter leaves on greys. A strong one is the rendering's own, and stays."""
    greys = table[(np.arange(len(table)),) * 3]
    tints = greys - greys.mean(1, keepdims=True)
    if np.median(np.abs(tints).max(1)) > CODE:
        return table
    places = np.moveaxis(np.indices(table.shape[:3]), 0, -1)
    nearness = np.exp(-places.var(-1, keepdims=True) / 2)
    level = places.mean(-1)
    return (table - nearness * np.stack([np.interp(level, np.arange(len(table)), tint) for tint in tints.T], -1)).clip(
        0, 1
    )
