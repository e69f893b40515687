"""Finding a programme's shots and light levels in the background, while its page is already in use."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from hdrtv.conversion.result import Tally
from hdrtv.conversion.shot_list import describe_shot, found_cuts, span_of
from hdrtv.converter import Converter
from hdrtv.errors import HdrtvError
from hdrtv.frames import FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import as_written, seconds_into
from hdrtv.notices import ignore
from hdrtv.options import ConverterOptions, Options
from hdrtv.quality import views
from hdrtv.quality.cuts import CHANGE_COLUMNS, REACH, may_be_a_cut
from hdrtv.shots.api import first_pts, measuring
from hdrtv.trims.timeline import Timeline

CHART_POINTS = 600
_THUMBNAIL_SIDE = 192
_QUIET_SECONDS = 1.0  # It gives way for this long after each frame that the page asks for.
_BRIGHTEST = 3
_LEAST_HELD_BACK, _LEAST_GRAPHICS, _LEAST_GUESSED = 0.2, 0.001, 0.25


class Scan:
    """It measures the programme before any trims. Thumbnails wait in a temporary file, and not in memory."""

    def __init__(self, options: Options, info: VideoInfo, cuts: Mapping[Fraction, str] | None) -> None:
        self._options, self._info = options, info
        self._listed = None if cuts is None else [(first_pts(at, info), cuts[at]) for at in sorted(cuts, reverse=True)]
        self._tally, self._count, self._judged = Tally(), 0, 1
        self._starts: dict[int, str] = {0: ""}  # The shots' first frames, and their names.
        self._shots: list[dict[str, Any]] = []
        self._pictures = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}  # By frame: where its thumbnail is, and its length.
        self._lock, self._stopping, self._users = threading.Lock(), threading.Event(), 0
        self._quiet_from = time.monotonic() + 2 * _QUIET_SECONDS
        self._is_done, self._error = False, ""
        self._thread = threading.Thread(target=self._run, name="hdrtv-scan", daemon=True)
        self._thread.start()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users, self._quiet_from = self._users - 1, time.monotonic() + _QUIET_SECONDS

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        with self._lock:  # A request may still be on its way.
            self._places.clear()
            self._pictures.close()

    def thumbnail(self, frame: int) -> bytes | None:
        with self._lock:
            if frame not in self._places:
                return None
            self._pictures.seek(self._places[frame][0])
            return self._pictures.read(self._places[frame][1])

    def state(self) -> dict[str, Any]:
        count, shots = self._count, self._shots[:]
        starts = np.unique(np.arange(CHART_POINTS) * count // CHART_POINTS)[:count]
        chart = {"seconds": [float(seconds_into(self._info, self._tally.times[each])) for each in starts]}
        for name in ("peak_nits", "average_nits") if count and self._options.transfer == "pq" else ():
            chart[name] = np.maximum.reduceat(self._tally.columns[name][:count], starts).round(1).tolist()
        ranked = sorted(shots, key=lambda shot: -(shot["peak_nits"] or 0) - (shot["average_nits"] or 0))
        brightest = {shot["number"] for shot in ranked[: min(_BRIGHTEST, -(-len(shots) // 4))] if shot["peak_nits"]}
        marked = [shot | {"marks": ["brightest"] * (shot["number"] in brightest) + shot["marks"]} for shot in shots]
        return {"frames": count, "done": self._is_done, "error": self._error, "shots": marked, "chart": chart}

    def _run(self) -> None:
        if sys.platform == "linux":  # There a priority is one thread's, and passes to those that it starts.
            os.nice(10)
        try:
            self._wait()
            with (
                Converter(**self._options.part(ConverterOptions)) as converter,
                closing(measuring(converter, self._options, self._info, Timeline(), ignore)) as batches,
            ):
                for self._tally, batch in batches:
                    self._take(batch)
                    self._settle(self._count - REACH)
                    if self._wait():
                        return
        except HdrtvError as error:
            self._error = str(error)
        self._settle(self._count)
        if self._count:
            self._add_shot(self._count)
        self._is_done = True

    def _wait(self) -> bool:
        """Gives whether to stop."""
        while (self._users or time.monotonic() < self._quiet_from) and not self._stopping.wait(0.05):
            pass
        return self._stopping.is_set()

    def _take(self, batch: FrameBatch) -> None:
        for number, frame in enumerate(batch.frames, self._count):
            while self._listed and self._listed[-1][0] <= frame.pts:
                self._starts[number] = self._listed.pop()[1]
            if number in self._starts or (
                self._listed is None and may_be_a_cut(self._tally.columns[CHANGE_COLUMNS[0]], number)
            ):
                picture = views.jpeg(views.thumbnail(frame.planes, batch.format, _THUMBNAIL_SIDE))
                with self._lock:
                    self._places[number] = self._pictures.seek(0, 2), self._pictures.write(picture)
        self._count += len(batch.frames)

    def _settle(self, stop: int) -> None:
        """Add the shots that end before this frame."""
        if stop > self._judged:
            listed = [frame for frame in range(self._judged, stop) if frame in self._starts]
            for cut in found_cuts(self._tally, self._judged, stop) if self._listed is None else listed:
                self._add_shot(cut)
            self._judged = stop

    def _add_shot(self, stop: int) -> None:
        info, times = self._info, self._tally.times
        first = self._shots[-1]["first_frame"] + self._shots[-1]["frames"] if self._shots else 0
        is_pq, name = self._options.transfer == "pq", self._starts.get(first, "")
        shot = describe_shot(info, self._tally, Timeline(), is_pq, len(self._shots) + 1, first, stop, name)
        reasons = {
            "held back": shot.held_back > _LEAST_HELD_BACK,
            "graphics": shot.graphics_share > _LEAST_GRAPHICS,
            "uncertain": (shot.guessed_share or 0) > _LEAST_GUESSED,
        }
        start, end = span_of(info, times, first, stop)
        span = {"start": as_written(info, start), "end": as_written(info, end)}
        self._shots.append(asdict(shot) | {"span": span, "marks": [mark for mark, holds in reasons.items() if holds]})
