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
    """What a network needs of its tiles."""

    step: int  # Sizes and origins are multiples of this, since the network halves a picture several times.
    halo: int  # No less than an output pixel sees each way, so that tiles give what the whole picture gives.

    @property
    def least_side(self) -> int:
        return 2 * self.halo + 64

    def padded(self, *lengths: int) -> tuple[int, ...]:
        return tuple(-(-length // self.step) * self.step for length in lengths)


class Span(NamedTuple):
    """Along one axis: the samples that a tile reads, and those that it supplies, in the picture and in the tile."""

    read: slice
    kept: slice
    kept_in_tile: slice


@dataclass(frozen=True)
class TilePlan:
    """Tiles all have one size, so that one compiled network serves them all."""

    tile_size: tuple[int, int]
    tiles: tuple[tuple[Span, Span], ...]  # Rows and columns.

    @property
    def pixels(self) -> int:
        """What the network computes for one picture, overlap included."""
        return len(self.tiles) * self.tile_size[0] * self.tile_size[1]

    def stitched(self, picture: Array, run: Callable[[Array], Array], empty: Callable[[], Array]) -> Array:
        """A network's result for a padded picture (..., H, W), tile by tile. `empty` makes room for it."""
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
    """The cheapest tiling of the padded picture whose tiles have at most `max_pixels`, or are the smallest possible."""
    height, width = receptive_field.padded(height, width)
    sizes = [
        (tall, wide, rows, columns)
        for (rows, tall), (columns, wide) in product(
            _divisions(height, receptive_field), _divisions(width, receptive_field)
        )
        if tall * wide <= max(max_pixels, receptive_field.least_side**2)
    ]
    tall, wide, rows, columns = min(sizes, key=lambda size: size[0] * size[1] * size[2] * size[3])
    return TilePlan(
        (tall, wide),
        tuple(
            product(
                _spans(height, tall, rows, receptive_field.halo), _spans(width, wide, columns, receptive_field.halo)
            )
        ),
    )


def _divisions(length: int, receptive_field: ReceptiveField) -> list[tuple[int, int]]:
    """Each sensible number of tiles along an axis, with the side that they then need."""
    divisions = [(1, length)]
    while divisions[-1][1] > receptive_field.least_side:
        count = len(divisions) + 1
        divisions.append(
            (
                count,
                2 * receptive_field.halo + receptive_field.padded(-(-(length - 2 * receptive_field.halo) // count))[0],
            )
        )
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
