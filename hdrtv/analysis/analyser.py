"""Finding the maps of a video's frames in turn, with what the frames before them showed.

This is the tuned copy for CPUs. `hdrtv.engines.analysis` defines the same in PyTorch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hdrtv.analysis import budget, line_up, regions
from hdrtv.analysis.ceiling import Ceiling, ceiling_of
from hdrtv.analysis.grading import Graded, with_rectangles
from hdrtv.analysis.grain import MAX_SHIFT, band_block, guard_maps
from hdrtv.analysis.maps import Analysis, Mapper, Maps
from hdrtv.analysis.measures import Needs
from hdrtv.analysis.regions import KeyFrame, Verdict
from hdrtv.analysis.sketch import TOP, Sketch
from hdrtv.frames import Frame, FrameBatch, FrameFormat, Planes
from hdrtv.models.highlights import CELL
from hdrtv.models.table import GREYS

# A map of shape (1, 1) is a constant.
_ZERO = np.zeros((1, 1), np.float32)
_ONE = np.ones((1, 1), np.float32)
_MAX_SHIFT = np.full((1, 1), MAX_SHIFT, np.float32)
_NO_CEILING = Ceiling(_ONE, _ONE)
_GREYS = GREYS.astype(np.float32)


@dataclass
class _FrameInAnalysis:
    """One frame on its way through the steps of the analysis."""

    planes: Planes
    seconds: Fraction
    grade: Graded
    seeks_graphics: bool
    sketch: Sketch
    cells: np.ndarray
    regions: np.ndarray | None = None
    ceiling: Ceiling = _NO_CEILING


class RegionAnalyser:
    """An `Analyser` of regions, the ceiling, the light budget and the grain guard.

    With no `verdict` it finds no graphics.
    """

    def __init__(self, verdict: Verdict | None, needs: Needs) -> None:
        self._verdict = verdict
        self._needs = needs
        self._key_frames: list[KeyFrame] = []
        self._verdicts: list[np.ndarray] = []
        self._regions: np.ndarray | None = None
        self._light = budget.no_light()
        self._seconds = Fraction(0)

    def __call__(self, batch: FrameBatch, grades: Sequence[Graded], on_threads: Mapper) -> list[Analysis]:
        format = batch.format

        def sketched(frame: Frame, grade: Graded) -> _FrameInAnalysis:
            seeks = self._verdict is not None and self._needs.seeks_graphics(grade.baked.grade.finds_graphics)
            sketch = Sketch(frame.planes, format, grade.baked.ceiling)
            return _FrameInAnalysis(
                frame.planes, frame.pts * batch.time_base, grade, seeks, sketch, sketch.cells(seeks)
            )

        frames = list(on_threads(sketched, batch.frames, grades))
        self._find_regions(frames, on_threads)
        measured = list(on_threads(_measure_for_budget, frames))
        lights = [self._remember_light(each.seconds, *own) for each, own in zip(frames, measured, strict=True)]
        if batch.is_lead_in:
            return [Analysis()] * len(frames)
        return list(on_threads(_finish_analysis, frames, lights, [format] * len(frames)))

    def _find_regions(self, frames: list[_FrameInAnalysis], on_threads: Mapper) -> None:
        """Choose the key frames, run the network on those at once, and give every frame its regions."""
        last = self._key_frames[-1] if self._key_frames else None
        # For each frame: itself if it is a key frame, and the key frame before it.
        chosen: list[tuple[KeyFrame | None, KeyFrame | None]] = []
        for each in frames:
            own = regions.key_frame(each.seconds, each.cells, last) if each.seeks_graphics else None
            chosen.append((own, last))
            last = (own or last) if each.seeks_graphics else None

        def verdict_of(index: int) -> np.ndarray:
            own, before = chosen[index]
            assert own and self._verdict
            return self._verdict(own, before, frames[index].sketch)

        verdicts = iter(on_threads(verdict_of, [index for index, (own, _) in enumerate(chosen) if own]))
        for each, (own, _) in zip(frames, chosen, strict=True):
            if not each.seeks_graphics:
                self._key_frames = []
                self._verdicts = []
                self._regions = None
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


def _measure_for_budget(frame: _FrameInAnalysis) -> tuple[np.ndarray, np.ndarray]:
    """Give a frame its ceiling, and measure it for the light budget. Protected rectangles earn it no more light."""
    if frame.regions is not None:
        frame.ceiling = ceiling_of(frame.sketch, frame.cells, frame.regions) or _NO_CEILING
    return budget.histograms(frame.cells[TOP], frame.ceiling.kept), budget.outline_of(frame.cells[TOP])


def _finish_analysis(frame: _FrameInAnalysis, light: budget.Light[np.ndarray], format: FrameFormat) -> Analysis:
    """Make a frame's maps from its grade, its regions and the light budget's memory."""
    baked = frame.grade.baked
    size = frame.sketch.size
    found, ceiling = (frame.regions, frame.ceiling) if baked.grade.finds_graphics else (None, _NO_CEILING)
    if frame.grade.protect:
        found = np.zeros(size.regions, np.float32) if found is None else found
        found = with_rectangles(found, frame.grade.protect, format)
        ceiling = ceiling_of(frame.sketch, frame.cells, found) or _NO_CEILING
    is_line_up = line_up.shows_bars(frame.planes, format)
    if is_line_up or not baked.restrained:
        return Analysis(Maps(_ZERO, _ONE, _ZERO, _ZERO, _MAX_SHIFT, ceiling.lift), found, is_line_up)
    lifted = light.lifted if baked.grade.finds_graphics else light.everything
    share = np.float32(budget.budget_share(light, lifted, baked.grey_nits, _GREYS))
    shares = np.broadcast_to(share * ceiling.kept, size.cells).copy()
    pull, target = guard_maps(frame.cells, shares, baked.grey_slopes, band_block(CELL * size.factor, format.bits))
    return Analysis(Maps(_ZERO, share * _ONE, pull, target, _MAX_SHIFT, ceiling.lift), found, False, 1 - float(share))
