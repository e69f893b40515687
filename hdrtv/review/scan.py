"""Finding a programme's shots and light levels in the background, while its page is already in use."""

import os
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from hdrtv.converter import Converter
from hdrtv.errors import HdrtvError
from hdrtv.frames import FrameBatch
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import seconds_into
from hdrtv.notices import ignore
from hdrtv.options import ConverterOptions, Options
from hdrtv.reports import views
from hdrtv.review.levels import TrimmedLevels
from hdrtv.shots.api import first_pts, measuring
from hdrtv.shots.finding.edits import REACH
from hdrtv.shots.listing import describe_shot, found_cuts
from hdrtv.shots.trims.timeline import Timeline
from hdrtv.tally import Tally

CHART_POINTS = 600
_THUMBNAIL_SIDE = 192  # In pixels.
_THUMBNAIL_EVERY = 3  # In frames.
_SETTLE_FRAMES = 40
_QUIET_SECONDS = 1.0  # The scan pauses for this long after each frame that the page asks for.
_MAX_MARKED_BRIGHTEST = 3
_LEAST_HELD_BACK = 0.2
_LEAST_GRAPHICS = 0.001
_LEAST_GUESSED = 0.25


class Scan:
    """A background thread that measures the programme without trims, and then each trimmed shot.

    It keeps the shots' thumbnails in a temporary file.
    """

    def __init__(self, options: Options, info: VideoInfo, cuts: Mapping[Fraction, str] | None) -> None:
        self._options = options
        self._info = info
        self._listed_cuts = (
            None if cuts is None else [(first_pts(at, info), cuts[at]) for at in sorted(cuts, reverse=True)]
        )
        self._tally = Tally()
        self._frame_count = 0
        self._settled_frames = 1
        self._trimmed = TrimmedLevels(options, info)
        self._recent_thumbnails: deque[tuple[int, bytes]] = deque(
            maxlen=2 * (REACH + _SETTLE_FRAMES) // _THUMBNAIL_EVERY
        )
        self.looked_at = 0.0  # The time that the page last showed, in seconds. Shots near it are measured first.
        self._starts: dict[int, str] = {0: ""}  # The shots' first frames, and their names.
        self._shots: list[dict[str, Any]] = []
        self._thumbnail_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._thumbnail_spans: dict[int, tuple[int, int]] = {}  # Each thumbnail's offset and length, by frame.
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._active_requests = 0
        self._quiet_from = time.monotonic() + 2 * _QUIET_SECONDS
        self._is_done = False
        self._error = ""
        self._thread = threading.Thread(target=self._run, name="hdrtv-scan", daemon=True)
        self._thread.start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the scan during the block, and for a moment after it."""
        self._active_requests += 1
        try:
            yield
        finally:
            self._active_requests = self._active_requests - 1
            self._quiet_from = time.monotonic() + _QUIET_SECONDS

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        with self._lock:  # A request may still be on its way.
            self._thumbnail_spans.clear()
            self._thumbnail_file.close()

    def thumbnail(self, frame: int) -> bytes | None:
        with self._lock:
            if frame not in self._thumbnail_spans:
                return None
            self._thumbnail_file.seek(self._thumbnail_spans[frame][0])
            return self._thumbnail_file.read(self._thumbnail_spans[frame][1])

    def follow(self, timeline: Timeline) -> None:
        self._trimmed.follow(timeline)

    def state(self) -> dict[str, object]:
        """Give the progress, the shots and the chart so far, as JSON values for the page.

        Until a trimmed shot has been measured again, it is `stale`, and has the levels that it had before trims.
        """
        is_done = self._is_done
        shots = self._shots[:]
        count = self._frame_count
        peaks = np.array(self._tally.columns["peak_nits"][:count])
        averages = np.array(self._tally.columns["average_nits"][:count])
        for index, shot in enumerate(shots):
            frames = _frames_of(shot)
            own = slice(frames.start, frames.stop)
            is_stale = self._trimmed.is_stale(frames, self._tally.times)
            if (trimmed := self._trimmed.of(frames, self._tally.times)) and len(trimmed.peaks) >= len(frames):
                peaks[own] = trimmed.peaks[: len(frames)]
                averages[own] = trimmed.averages[: len(frames)]
            light = {"peak_nits": float(peaks[own].max()), "average_nits": float(averages[own].max())}
            shots[index] = shot | light | {"stale": is_stale}
        ranked = sorted(shots, key=lambda shot: -shot["peak_nits"] - shot["average_nits"])
        for shot in ranked[: min(_MAX_MARKED_BRIGHTEST, -(-len(shots) // 4))]:
            shot["marks"] = ["brightest", *shot["marks"]]
        starts = np.unique(np.arange(CHART_POINTS) * count // CHART_POINTS)[:count]
        chart = {"seconds": [float(seconds_into(self._info, self._tally.times[each])) for each in starts]}
        if count:
            for name, values in (("peak_nits", peaks), ("average_nits", averages)):
                chart[name] = np.maximum.reduceat(values, starts).astype(float).round(1).tolist()
        return {"frames": count, "done": is_done, "error": self._error, "shots": shots, "chart": chart}

    def _run(self) -> None:
        if sys.platform == "linux":  # On Linux a priority is one thread's, and the threads that it starts inherit it.
            os.nice(10)
        options = self._options.part(ConverterOptions)
        with Converter(**options) as converter, Converter(**options) as for_trims:
            try:
                self._find_shots(converter, for_trims)
            except HdrtvError as error:
                self._error = str(error)
            converter.close()
            self._settle(self._frame_count)
            if self._frame_count:
                self._add_shot(self._frame_count)
            self._is_done = True
            while not self._stopping.wait(0.1):
                self._measure_trimmed(for_trims)

    def _find_shots(self, converter: Converter, for_trims: Converter) -> None:
        self._wait()
        with closing(measuring(converter, self._options, self._info, Timeline(), ignore)) as batches:
            for self._tally, batch in batches:
                self._add_batch(batch)
                if self._frame_count - REACH >= self._settled_frames + _SETTLE_FRAMES:
                    self._settle(self._frame_count - REACH)
                    self._measure_trimmed(for_trims)
                if self._wait():
                    return

    def _measure_trimmed(self, converter: Converter) -> None:
        """Measure the stale shot that is nearest to the frame on the page."""
        stale = [shot for shot in self._shots if self._trimmed.is_stale(_frames_of(shot), self._tally.times)]
        if stale and not self._wait():
            nearest = min(
                stale,
                key=lambda shot: max(shot["start_seconds"] - self.looked_at, self.looked_at - shot["end_seconds"]),
            )
            try:
                self._trimmed.measure(converter, _frames_of(nearest), self._tally.times, self._wait)
            except HdrtvError as error:
                self._error = str(error)
                self._trimmed.follow(Timeline())

    def _wait(self) -> bool:
        """Wait while the page is converting frames, and give True if the scan must stop."""
        while (self._active_requests or time.monotonic() < self._quiet_from) and not self._stopping.wait(0.05):
            pass
        return self._stopping.is_set()

    def _add_batch(self, batch: FrameBatch) -> None:
        for number, frame in enumerate(batch.frames, self._frame_count):
            while self._listed_cuts and self._listed_cuts[-1][0] <= frame.pts:
                self._starts[number] = self._listed_cuts.pop()[1]
            if number % _THUMBNAIL_EVERY == 0:
                self._recent_thumbnails.append(
                    (number, views.jpeg(views.thumbnail(frame.planes, batch.format, _THUMBNAIL_SIDE)))
                )
        self._frame_count += len(batch.frames)
        if 0 not in self._thumbnail_spans:
            self._keep_thumbnail(0)

    def _keep_thumbnail(self, frame: int) -> None:
        picture = next(
            (own for number, own in self._recent_thumbnails if number >= frame), self._recent_thumbnails[-1][1]
        )
        with self._lock:
            self._thumbnail_spans[frame] = self._thumbnail_file.seek(0, 2), self._thumbnail_file.write(picture)

    def _settle(self, stop: int) -> None:
        """Add the shots that end before this frame."""
        if stop > self._settled_frames:
            listed = [frame for frame in range(self._settled_frames, stop) if frame in self._starts]
            for cut in found_cuts(self._tally, self._settled_frames, stop) if self._listed_cuts is None else listed:
                self._keep_thumbnail(cut)
                self._add_shot(cut)
            self._settled_frames = stop

    def _add_shot(self, stop: int) -> None:
        info = self._info
        first = self._shots[-1]["first_frame"] + self._shots[-1]["frames"] if self._shots else 0
        name = self._starts.get(first, "")
        shot = describe_shot(
            info, self._tally, Timeline(), self._options.output_transfer, len(self._shots) + 1, first, stop, name
        )
        reasons = {
            "held back": shot.held_back > _LEAST_HELD_BACK,
            "graphics": shot.graphics_share > _LEAST_GRAPHICS,
            "uncertain": (shot.guessed_share or 0) > _LEAST_GUESSED,
        }
        self._shots.append(asdict(shot) | {"marks": [mark for mark, holds in reasons.items() if holds]})


def _frames_of(shot: Mapping[str, Any]) -> range:
    return range(shot["first_frame"], shot["first_frame"] + shot["frames"])
