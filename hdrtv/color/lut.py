"""Looking colours up in a 3D table, in NumPy."""

import numpy as np


def tetrahedral(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A table (side, side, side, C) at positions (..., 3) in 0..1. Greys are blended from greys alone."""
    side, nodes = len(table), table.reshape(-1, table.shape[-1])
    scaled = positions.clip(0, 1) * (side - 1)
    cells = np.minimum(scaled.astype(np.intp), side - 2)
    order = np.argsort(cells - scaled, -1)  # The axes, from the one that is furthest along its cell.
    along, strides = np.take_along_axis(scaled - cells, order, -1), np.array([side * side, side, 1])
    origin = (cells @ strides)[..., None]
    corners = np.concatenate([origin, origin + strides[order].cumsum(-1)], -1)
    return np.einsum("...k,...kc->...c", -np.diff(along, prepend=1, append=0), nodes[corners])


def grid(axis: np.ndarray) -> np.ndarray:
    """The colours at a table's nodes, (side ** 3, 3), with blue changing fastest."""
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1).reshape(-1, 3)
