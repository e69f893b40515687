"""Finding the maps of a video's frames in turn, with what the frames before them showed.

This is the tuned copy for CPUs. `hdrtv.engines.analysis` defines the same in PyTorch.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hdrtv.analysis import budget, line_up, regions, thumbnails
from hdrtv.analysis.ceiling import Ceiling, ceiling_of
from hdrtv.analysis.grading import Grading
from hdrtv.analysis.grain import MAX_SHIFT, band_block, guard_maps
from hdrtv.analysis.maps import Maps
from hdrtv.analysis.regions import FindGraphics, KeyFrame
from hdrtv.analysis.sketch import TOP, Sketch
from hdrtv.frames import FrameBatch, FrameFormat, LeadIn, Planes
from hdrtv.models.catalog import Model
from hdrtv.models.highlights import CELL, REGION_CELL
from hdrtv.models.table import GREYS, Baked

Mapper = Callable[..., Iterable[Any]]  # Like `map`, on some threads.

_ZERO, _ONE, _MOST = (np.full((1, 1), value, np.float32) for value in (0, 1, MAX_SHIFT))
_NO_CEILING = Ceiling(_ONE, _ONE)
_GREYS = GREYS.astype(np.float32)


class Analysis(NamedTuple):
    maps: Maps[np.ndarray] | None = None
    graphics: np.ndarray | None = None  # The regions, if graphics were looked for.
    is_line_up: bool = False
    held_back: float = 0.0  # The share of the lift that the light budget took away.


def lead_in_of(model: Model) -> LeadIn:
    """All that a frame's maps depend on. A job that starts this much earlier matches a whole one."""
    if model.thumbnail_size:
        return LeadIn(frames=thumbnails.HISTORY_FRAMES)
    return LeadIn(seconds=(budget.FORGETTING_SECONDS[0] + regions.REACH_SECONDS) * model.lifts)


@dataclass
class _Work:
    """One frame on its way through the steps of the analysis."""

    planes: Planes
    seconds: Fraction
    baked: Baked
    grading: Grading
    seeks_graphics: bool
    sketch: Sketch
    cells: np.ndarray
    regions: np.ndarray | None = None
    ceiling: Ceiling = _NO_CEILING


class Analyser:
    """It remembers earlier frames, so give it one video's frames in order, and a picture a new one.

    With `always_looks`, it also watches for graphics in frames that ignore them, for the sake of later frames.
    Its memory is never changed in place, so a shallow copy goes on from the same frames by itself.
    """

    def __init__(self, model: Model, always_looks: bool = False) -> None:
        self._model = model
        self._always_looks = always_looks
        self._forget((0, 0))

    def __call__(
        self,
        batch: FrameBatch,
        tables: Sequence[Baked],
        find: FindGraphics,
        on_threads: Mapper = map,
        gradings: Sequence[Grading] = (),
    ) -> list[Analysis]:
        """Lead-in frames are only remembered, and get no maps."""
        format = batch.format
        if not self._model.lifts:
            return [Analysis()] * len(batch.frames)
        if self._size != (format.width, format.height):
            self._forget((format.width, format.height))
        if self._model.thumbnail_size:
            return self._from_thumbnails(batch, tables, on_threads)

        def sketched(index: int) -> _Work:
            frame, baked = batch.frames[index], tables[index]
            seeks = (baked.grade.finds_graphics or self._always_looks) and self._model.small_network is not None
            sketch = Sketch(frame.planes, format, baked.ceiling)
            grading = gradings[index] if gradings else Grading()
            return _Work(frame.planes, frame.pts * batch.time_base, baked, grading, seeks, sketch, sketch.cells(seeks))

        frames = list(on_threads(sketched, range(len(batch.frames))))
        self._find_regions(frames, find, on_threads)
        measured = list(on_threads(_measured, frames))
        lights = [self._remember_light(each.seconds, *own) for each, own in zip(frames, measured, strict=True)]
        if batch.is_lead_in:
            return [Analysis()] * len(frames)
        return list(on_threads(_analysis, frames, lights, [format] * len(frames)))

    def _forget(self, size: tuple[int, int]) -> None:
        self._size = size
        self._thumbnails: list[tuple[np.ndarray, np.ndarray]] = []
        self._key_frames: list[KeyFrame] = []
        self._verdicts: list[np.ndarray] = []
        self._regions: np.ndarray | None = None
        self._light = budget.no_light()
        self._seconds = Fraction(0)

    def _find_regions(self, frames: list[_Work], find: FindGraphics, on_threads: Mapper) -> None:
        """Choose the key frames, run the network on those at once, and give every frame its regions."""
        last = self._key_frames[-1] if self._key_frames else None
        chosen: list[tuple[KeyFrame | None, KeyFrame | None]] = []  # Each with the key frame before it.
        for each in frames:
            own = regions.key_frame(each.seconds, each.cells, last) if each.seeks_graphics else None
            chosen.append((own, last))
            last = (own or last) if each.seeks_graphics else None

        def verdict_of(index: int) -> np.ndarray:
            own, before = chosen[index]
            assert own and self._model.small_network
            if self._model.small_network.weights.has_region_network:
                return regions.verdict_of(own, before, find)
            return regions.stroke_verdict_of(own, frames[index].sketch, find)

        verdicts = iter(on_threads(verdict_of, [index for index, (own, _) in enumerate(chosen) if own]))
        for each, (own, _) in zip(frames, chosen, strict=True):
            if not each.seeks_graphics:
                self._key_frames, self._verdicts, self._regions = [], [], None
            elif own:
                self._key_frames = [*self._key_frames, own][-regions.KEY_FRAMES :]
                self._verdicts = [*self._verdicts, next(verdicts)][-regions.KEY_FRAMES :]
                self._regions = regions.steadied(self._key_frames, self._verdicts)
            each.regions = self._regions

    def _remember_light(self, seconds: Fraction, counts: np.ndarray, outline: np.ndarray) -> budget.Light[np.ndarray]:
        elapsed = np.array(float(seconds - self._seconds), np.float32)
        self._seconds = seconds
        self._light = budget.remembered(self._light, elapsed, counts, outline, _GREYS, np.concatenate)
        return self._light

    def _from_thumbnails(self, batch: FrameBatch, tables: Sequence[Baked], on_threads: Mapper) -> list[Analysis]:
        found = on_threads(lambda frame: thumbnails.read(self._model, frame.planes, batch.format), batch.frames)
        analyses = []
        for own, baked in zip(found, tables, strict=True):
            self._thumbnails = [*self._thumbnails[-thumbnails.HISTORY_FRAMES :], own]
            analyses.append(Analysis(thumbnails.smoothed_maps(self._thumbnails, baked.grade.strength)))
        return analyses


def _measured(frame: _Work) -> tuple[np.ndarray, np.ndarray]:
    """Give a frame its ceiling, and measure it for the light budget. Protected rectangles earn it no more light."""
    if frame.regions is not None:
        frame.ceiling = ceiling_of(frame.sketch, frame.cells, frame.regions) or _NO_CEILING
    return budget.histograms(frame.cells[TOP], frame.ceiling.kept), budget.outline_of(frame.cells[TOP])


def _analysis(frame: _Work, light: budget.Light[np.ndarray], format: FrameFormat) -> Analysis:
    baked, size = frame.baked, frame.sketch.size
    found, ceiling = (frame.regions, frame.ceiling) if baked.grade.finds_graphics else (None, _NO_CEILING)
    if frame.grading.protect:
        side = REGION_CELL * size.factor
        found = np.zeros(size.regions, np.float32) if found is None else found
        found = frame.grading.protected(found, (format.height / side, format.width / side))
        ceiling = ceiling_of(frame.sketch, frame.cells, found) or _NO_CEILING
    is_line_up = line_up.shows_bars(frame.planes, format)
    if is_line_up or not baked.restrained:
        return Analysis(Maps(_ZERO, _ONE, _ZERO, _ZERO, _MOST, ceiling.lift), found, is_line_up)
    lifted = light.lifted if baked.grade.finds_graphics else light.everything
    share = np.float32(budget.budget_share(light, lifted, baked.grey_nits, _GREYS))
    shares = np.broadcast_to(share * ceiling.kept, size.cells).copy()
    pull, target = guard_maps(frame.cells, shares, baked.grey_slopes, band_block(CELL * size.factor, format.bits))
    return Analysis(Maps(_ZERO, share * _ONE, pull, target, _MOST, ceiling.lift), found, False, 1 - float(share))
