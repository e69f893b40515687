"""Looking colours up in a 3D table, in NumPy."""

import numpy as np


def tetrahedra(side: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the four nodes around each position (..., 3) in 0..1, as indices into the flat table, and their weights."""
    scaled = positions.clip(0, 1) * (side - 1)
    cells = np.minimum(scaled.astype(np.intp), side - 2)
    order = np.argsort(cells - scaled, -1)  # The axes, from the one that is furthest along its cell.
    along = np.take_along_axis(scaled - cells, order, -1)
    strides = np.array([side * side, side, 1])
    origin = (cells @ strides)[..., None]
    return np.concatenate([origin, origin + strides[order].cumsum(-1)], -1), -np.diff(along, prepend=1, append=0)


def tetrahedral(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate a table (side, side, side, C) at positions (..., 3) in 0..1. Greys are blended from greys alone."""
    corners, weights = tetrahedra(len(table), positions)
    return np.einsum("...k,...kc->...c", weights, table.reshape(-1, table.shape[-1])[corners])


def pulled_toward(nodes: np.ndarray, freedom: np.ndarray, positions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Adjust a flat table (side ** 3, C), so that interpolating it at the positions comes closer to the targets.

    Each node takes its part of an error in proportion to its `freedom`, which is like a variance.
    """
    corners, weights = tetrahedra(round(len(nodes) ** (1 / 3)), positions)
    nodes = nodes.copy()
    rows = corners.ravel()
    mass = np.bincount(rows, weights.ravel(), len(nodes)) + 0.1
    for channel, own in enumerate(nodes.T):
        shares = weights * freedom[corners, channel]
        shares = weights * shares / (weights * shares).sum(1, keepdims=True).clip(1e-300)
        for _ in range(12):
            errors = targets[:, channel] - (weights * own[corners]).sum(1)
            own += np.bincount(rows, (shares * errors[:, None]).ravel(), len(nodes)) / mass
    return nodes


def unbiased(table: np.ndarray) -> np.ndarray:
    """Move a table's nodes so that interpolation errs to both sides of a curved mapping, which halves the error.

    It follows the curve along the grey axis, so greys still come from greys alone. Black and the last nodes stay.
    """
    bends = table[2:, 2:, 2:] - 2 * table[1:-1, 1:-1, 1:-1] + table[:-2, :-2, :-2]
    bends = np.pad(bends, [(1, 0)] * 3 + [(0, 0)], "edge")
    bends[0, 0, 0] = 0
    moved = table.copy()
    moved[:-1, :-1, :-1] -= bends / 12
    return moved


def grid(axis: np.ndarray) -> np.ndarray:
    """The colours at a table's nodes, (side ** 3, 3), with blue changing fastest."""
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1).reshape(-1, 3)
