"""Making a look the exact inverse of a down-mapping, so that SDR which goes through both comes back as it was."""

import numpy as np

from hdrtv.color.transfer import pq_to_nits
from hdrtv.looks.down import Mapping
from hdrtv.looks.look import Look, centred
from hdrtv.looks.making.tables import monotonic
from hdrtv.models.table import FINE_NODES

_CODE = 1 / 876
_STEPS = 6
_NEAR_ENOUGH = 0.3 * _CODE
_LONGEST_STEP = 0.03  # In PQ.
_DAMPING = 0.03**2  # Where the mapping's slope is below the root of this, it tells little, and the estimate stands.
_REACHED = (2 * _CODE, 8 * _CODE)  # A colour that stays this far off is partly, and then wholly, out of reach.


def made_exact(look: Look, to_sdr: Mapping) -> Look:
    """Resample a look finely, and move each node until `to_sdr` returns its colour.

    A colour that `to_sdr` never gives keeps the look's smooth estimate.
    """
    nodes = FINE_NODES if look.holds_super_whites else FINE_NODES.to_white()
    colours = nodes.colours()
    estimate = look.nodes.look_up(look.pq, colours)
    solved, misses = _solved(lambda pq: to_sdr(pq_to_nits(pq)), colours, estimate)
    reached = np.interp(misses, _REACHED, (1, 0))
    table = (estimate + reached[:, None] * (solved - estimate)).reshape(*nodes.shape, 3)
    table = monotonic(centred(table, nodes), reached.reshape(nodes.shape) + 1e-3)
    deviation = look.nodes.look_up(look.deviation, colours).reshape(*nodes.shape, 1)
    return Look(table, np.ones_like(deviation), deviation, look.facts, nodes, is_exact=True)


def _solved(function: Mapping, wanted: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve `function(pq) = wanted` for each row by damped Newton steps. Give the solutions and their misses."""
    pq = start.copy()
    errors = wanted - function(pq)
    going = np.flatnonzero(_size(errors) > _NEAR_ENOUGH)
    for _ in range(_STEPS):
        here = pq[going]
        found = wanted[going] - errors[going]
        slopes = np.stack([(function(here + nudge) - found) / _CODE for nudge in _CODE * np.eye(3)], 1)
        normal = slopes @ slopes.transpose(0, 2, 1) + _DAMPING * np.eye(3)
        step = np.linalg.solve(normal, slopes @ errors[going, :, None])[..., 0]
        step *= (_LONGEST_STEP / _size(step).clip(_LONGEST_STEP, None))[:, None]
        trying = going
        for _ in range(2):  # A step that crosses a bend of the mapping can overshoot, so it gets a shorter try.
            moved = (pq[trying] + step).clip(0, 1)
            left = wanted[trying] - function(moved)
            is_better = _size(left) < _size(errors[trying])
            pq[trying[is_better]] = moved[is_better]
            errors[trying[is_better]] = left[is_better]
            trying = trying[~is_better]
            step = step[~is_better] / 3
        going = np.setdiff1d(going[_size(errors[going]) > _NEAR_ENOUGH], trying, assume_unique=True)
    return pq, _size(errors)


def _size(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("nc,nc->n", rows, rows))
