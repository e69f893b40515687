"""Small windows, pyramids and enlargements of planes (H, W), in PyTorch. Edges repeat."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from hdrtv.analysis.sizes import Shape


class Resample(nn.Module):
    """Linear interpolation of a plane along one axis, at fixed positions."""

    before: Tensor
    after: Tensor
    weight: Tensor

    def __init__(self, axis: int, count: int, positions: np.ndarray) -> None:
        super().__init__()
        positions = positions.clip(0, count - 1)
        before = positions.astype(np.int32)
        self.axis = axis
        self.exact = bool((before == positions).all())
        self.identity = self.exact and np.array_equal(before, np.arange(count))
        self.register_buffer("before", torch.tensor(before))
        self.register_buffer("after", torch.tensor(np.minimum(before + 1, count - 1)))
        self.register_buffer("weight", torch.tensor(np.expand_dims(positions - before, 1 - axis), dtype=torch.float32))

    def forward(self, plane: Tensor) -> Tensor:
        if self.identity:
            return plane
        first = plane.index_select(self.axis, self.before)
        return first if self.exact else first + self.weight * (plane.index_select(self.axis, self.after) - first)


def sampling(shape: Shape, rows: np.ndarray, columns: np.ndarray) -> nn.Module:
    """Return a module that samples a plane of `shape` bilinearly, where `rows` and `columns` cross."""
    return nn.Sequential(Resample(0, shape[0], rows), Resample(1, shape[1], columns))


def enlarging(cells: Shape, cell: tuple[float, float], size: Shape) -> nn.Module:
    """Return a module that enlarges a grid of `cells` bilinearly to `size`. `cell` is one cell's height and width."""
    return nn.Sequential(
        *(Resample(axis, cells[axis], (np.arange(size[axis]) + 0.5) / cell[axis] - 0.5) for axis in (1, 0))
    )


def _padded_to_blocks(plane: Tensor, side: Shape) -> Tensor:
    height, width = map(int, plane.shape)
    margins = (0, -width % side[1], 0, -height % side[0])
    return pad(plane[None, None], margins, "replicate") if any(margins) else plane[None, None]


def means(plane: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Return the mean of each block of `rows` by `columns`. By default the blocks are square."""
    side = (rows, columns or rows)
    return avg_pool2d(_padded_to_blocks(plane, side), side)[0, 0]


def maxima(plane: Tensor, rows: int, columns: int | None = None) -> Tensor:
    side = (rows, columns or rows)
    return max_pool2d(_padded_to_blocks(plane, side), side)[0, 0]


def minima(plane: Tensor, side: int) -> Tensor:
    return -maxima(-plane, side)


def highest_nearby(plane: Tensor, reach: int = 1) -> Tensor:
    """Return the maximum over a square that extends `reach` places each way."""
    rows = max_pool2d(plane[None, None], (1, 2 * reach + 1), 1, (0, reach))
    return max_pool2d(rows, (2 * reach + 1, 1), 1, (reach, 0))[0, 0]


def lowest_nearby(plane: Tensor, reach: int = 1) -> Tensor:
    return -highest_nearby(-plane, reach)


def mean_nearby(plane: Tensor) -> Tensor:
    """Return the mean over the 3x3 square around each place."""
    return avg_pool2d(pad(plane[None, None], (1, 1, 1, 1), "replicate"), 3, 1)[0, 0]
