"""Finding the maps of a video's frames in turn, with what the frames before them showed."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hdrtv.analysis import line_up, thumbnails
from hdrtv.analysis.budget import budget_share
from hdrtv.analysis.grading import Grading
from hdrtv.analysis.grain import MAX_SHIFT, band_block, guard_maps
from hdrtv.analysis.maps import HISTORY_FRAMES, Maps, sketch_size
from hdrtv.analysis.mask import LIT, Opinion, opinion_of, steadied
from hdrtv.analysis.sketch import PEAK, TOP, Sketch, add_change, make_sketch
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameBatch, FrameFormat, Planes
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import CELL, CHANGE_FRAMES
from hdrtv.models.table import Baked

# From a sketch's planes, and which of its cells matter, to logits. An engine supplies it, and threads call it at once.
FindGraphics = Callable[[np.ndarray, np.ndarray], np.ndarray]
Mapper = Callable[..., Iterable[Any]]  # Like `map`, on some threads.

_NONE, _MOST = np.zeros((1, 1), np.float32), np.full((1, 1), MAX_SHIFT, np.float32)


class Analysis(NamedTuple):
    maps: Maps | None = None
    graphics: np.ndarray | None = None  # The mask, if graphics were looked for.
    is_line_up: bool = False
    held_back: float = 0.0  # The share of the lift that the light budget took away.


class Analyser:
    """It remembers HISTORY_FRAMES frames, so give it one video's frames in order, and a picture a new one.

    With `always_looks`, it also watches for graphics in frames that ignore them, for the sake of later frames.
    """

    def __init__(self, model: Model, always_looks: bool = False) -> None:
        self._model, self._always_looks, self._size = model, always_looks, (0, 0)
        self._sketches: deque[Sketch] = deque(maxlen=CHANGE_FRAMES)
        self._opinions: deque[Any] = deque(maxlen=HISTORY_FRAMES + 1 - CHANGE_FRAMES * (not model.thumbnail_size))

    def __copy__(self) -> "Analyser":
        """One that goes on from the same frames, and leaves this one's memory as it is."""
        twin = Analyser(self._model, self._always_looks)
        twin._size, twin._sketches, twin._opinions = self._size, self._sketches.copy(), self._opinions.copy()
        return twin

    def __call__(
        self,
        batch: FrameBatch,
        tables: Sequence[Baked],
        find: FindGraphics,
        on_threads: Mapper = map,
        gradings: Sequence[Grading] = (),
    ) -> list[Analysis]:
        format, frames = batch.format, [frame.planes for frame in batch.frames]
        if not self._model.lifts:
            return [Analysis()] * len(frames)
        if self._size != (format.width, format.height):
            self._size = format.width, format.height
            self._sketches.clear()
            self._opinions.clear()
        if self._model.thumbnail_size:
            found = on_threads(lambda planes: self._thumbnail(planes, format), frames)
            pairs = zip(found, tables, strict=True)
            return [Analysis(thumbnails.smoothed_maps(self._remembered(a), b.grade.strength)) for a, b in pairs]
        wanted = [
            (baked.grade.finds_graphics or self._always_looks) and self._model.small_network is not None
            for baked in tables
        ]
        sketches = list(
            on_threads(make_sketch, frames, [format] * len(frames), [each.ceiling for each in tables], wanted)
        )
        pasts = self._pasts(sketches, find, on_threads)
        pasts = [past if baked.grade.finds_graphics else [] for past, baked in zip(pasts, tables, strict=True)]
        gradings = gradings or [Grading()] * len(frames)
        return list(on_threads(_analysis, frames, [format] * len(frames), sketches, pasts, tables, gradings))

    def _pasts(self, sketches: list[Sketch], find: FindGraphics, on_threads: Mapper) -> list[list[Opinion]]:
        """For each frame, its own opinion of the graphics, after those of the frames before it."""
        earlier = []
        for sketch in sketches:
            earlier.append(self._sketches[0] if self._sketches else None)
            if sketch.planes.size:
                self._sketches.append(sketch)
            else:
                self._sketches.clear()
        pasts = []
        for opinion in on_threads(_opinion, sketches, earlier, [find] * len(sketches)):
            if opinion is None:
                self._opinions.clear()
            pasts.append(self._remembered(opinion) if opinion else [])
        return pasts

    def _remembered(self, opinion: Any) -> list[Any]:
        self._opinions.append(opinion)
        return list(self._opinions)

    def _thumbnail(self, planes: Planes, format: FrameFormat) -> tuple[np.ndarray, np.ndarray]:
        assert self._model.small_network and self._model.thumbnail_size
        rgb, weights = (
            to_rgb(planes, format, thumbnails.thumbnail_rows(format)),
            thumbnails.matrices(format, self._model.thumbnail_size),
        )
        thumbnail = thumbnails.thumbnail_of(rgb, rgb.max(0), weights, format.bits, np.stack)
        return thumbnail, self._model.small_network(thumbnail[:6])


def _opinion(sketch: Sketch, earlier: Sketch | None, find: FindGraphics) -> Opinion | None:
    if not sketch.planes.size:
        return None
    lit = sketch.cells[PEAK] > LIT
    if not lit.any():
        return opinion_of(sketch.cells, None)
    add_change(sketch.planes, (earlier or sketch).planes)
    return opinion_of(sketch.cells, find(sketch.planes, lit))


def _analysis(
    planes: Planes, format: FrameFormat, sketch: Sketch, past: list[Opinion], baked: Baked, grading: Grading
) -> Analysis:
    rgb = np.moveaxis(format.rgb_at(planes, *line_up.sample_points(format)), -1, 0)
    top = np.maximum(np.maximum(rgb[0], rgb[1]), rgb[2])
    has_magenta = (rgb[1] < 0.25 * np.minimum(rgb[0], rgb[2])).mean() > 0.01  # Nearly every frame is settled by this.
    is_line_up = bool(has_magenta and line_up.is_line_up(rgb, top, np.arange(line_up.COLUMNS, dtype=float)))
    mask = steadied(past) if past else np.zeros(sketch.cells.shape[1:], np.float32)
    cell = CELL * sketch_size(format).factor
    mask = grading.protected(mask, (format.height / cell, format.width / cell))
    share, allowed = 1 - mask, 1.0
    if baked.restrained and not is_line_up:
        share *= np.float32(allowed := budget_share(sketch.cells[TOP], mask, baked))
        block = band_block(cell, format.bits)
        pull, target = guard_maps(sketch.cells, share, baked.grey_slopes, block)
    else:
        pull = target = np.zeros_like(share)
    return Analysis(
        Maps(_NONE, share, pull, target, _MOST), mask if past or grading.protect else None, is_line_up, 1 - allowed
    )
