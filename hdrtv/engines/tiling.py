"""Cutting a picture into overlapping tiles for a full-resolution network. Every engine tiles through this."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hdrtv.color.transfer import Array

MAX_CPU_TILE_PIXELS = 1_300_000  # More would save little, and take gigabytes from everything else on the machine.
TIMED_TILE_SIDE = 256  # A tile of this side tells how long a frame will take on a CPU.


class ReceptiveField(NamedTuple):
    """How far around a pixel a network reads, and the grid that its tiles must lie on."""

    step: int  # Sizes and origins are multiples of this, since the network halves a picture several times.
    halo: int  # At least as many pixels as an output depends on each way, so that tiles match the whole picture.

    @property
    def least_side(self) -> int:
        return 2 * self.halo + 64

    def padded(self, *lengths: int) -> tuple[int, ...]:
        """Round each length up to a multiple of the step."""
        return tuple(-(-length // self.step) * self.step for length in lengths)


class Span(NamedTuple):
    """A tile along one axis: the samples that it reads, and those that it supplies, in the picture and in the tile."""

    read: slice
    kept: slice
    kept_in_tile: slice


@dataclass(frozen=True)
class TilePlan:
    """The tiles that cover a picture. They all have one size, so that one compiled network serves them all."""

    tile_size: tuple[int, int]
    tiles: tuple[tuple[Span, Span], ...]  # Rows and columns.

    @property
    def pixels(self) -> int:
        """The number of pixels that the network computes for one picture, overlap included."""
        return len(self.tiles) * self.tile_size[0] * self.tile_size[1]

    def stitched(self, picture: Array, run: Callable[[Array], Array], empty: Callable[[], Array]) -> Array:
        """Run a network on a padded picture (..., H, W), tile by tile. `empty` allocates the result."""
        if len(self.tiles) == 1:
            return run(picture)
        made = empty()
        for rows, columns in self.tiles:
            tile = run(picture[..., rows.read, columns.read])
            made[..., rows.kept, columns.kept] = tile[..., rows.kept_in_tile, columns.kept_in_tile]
        return made

    def seconds(self, run: Callable[[tuple[int, ...]], object]) -> float:
        """Estimate a CPU's time for one picture. `run` is given the height and width of a small tile to compute."""
        size = tuple(min(TIMED_TILE_SIDE, side) for side in self.tile_size)
        run(size)  # The first run also allocates.
        started = time.perf_counter()
        run(size)
        return (time.perf_counter() - started) * self.pixels / (size[0] * size[1])


def plan_tiles(height: int, width: int, max_pixels: int, receptive_field: ReceptiveField) -> TilePlan:
    """Find the cheapest tiling of the padded picture with tiles of at most `max_pixels`, or the smallest possible."""
    height, width = receptive_field.padded(height, width)
    row_divisions = _divisions(height, receptive_field)
    column_divisions = _divisions(width, receptive_field)
    sizes = [
        (tall, wide, rows, columns)
        for (rows, tall), (columns, wide) in product(row_divisions, column_divisions)
        if tall * wide <= max(max_pixels, receptive_field.least_side**2)
    ]
    tall, wide, rows, columns = min(sizes, key=lambda size: size[0] * size[1] * size[2] * size[3])
    row_spans = _spans(height, tall, rows, receptive_field.halo)
    column_spans = _spans(width, wide, columns, receptive_field.halo)
    return TilePlan((tall, wide), tuple(product(row_spans, column_spans)))


def _divisions(length: int, receptive_field: ReceptiveField) -> list[tuple[int, int]]:
    """List each sensible number of tiles along an axis, with the side that they then need."""
    overlap = 2 * receptive_field.halo
    divisions = [(1, length)]
    while divisions[-1][1] > receptive_field.least_side:
        count = len(divisions) + 1
        [stride] = receptive_field.padded(-(-(length - overlap) // count))
        divisions.append((count, overlap + stride))
    return divisions


def _spans(length: int, side: int, count: int, halo: int) -> list[Span]:
    spans = []
    covered = 0
    for index in range(count):
        start = min(index * (side - 2 * halo), length - side)
        stop = length if start + side == length else start + side - halo
        if stop > covered:
            spans.append(Span(slice(start, start + side), slice(covered, stop), slice(covered - start, stop - start)))
        covered = stop
    return spans
