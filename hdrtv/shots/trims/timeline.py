"""Trims laid along one source: which apply to each frame, and how strongly."""

import hashlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path

from hdrtv.analysis.grading import Grading, Layer, Rectangle
from hdrtv.errors import SettingError
from hdrtv.files.tomlfile import naming
from hdrtv.files.typed_paths import locate
from hdrtv.kinds.catalog import check_controls, load_model, model_digest
from hdrtv.looks.names import is_look_name
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.positions import TOLERANCE, check_inside, seconds_at, seconds_into, seconds_of_length
from hdrtv.media.read.survey import surveyed
from hdrtv.options import FileOptions, PictureOptions
from hdrtv.shots.trims.file import TrimEntry, TrimTable, read_trims

MAX_OVERLAP = 16
_FOR_EVER = Fraction(10**9)


@dataclass(frozen=True)
class Trim:
    """One trim, placed on a source. Times are seconds into the file; `end` is that of the first untrimmed frame."""

    number: int  # In its file, from 1.
    start: Fraction
    end: Fraction
    ramps: tuple[Fraction, Fraction]
    changes: TrimTable
    protect: tuple[Rectangle, ...]
    note: str
    look_digest: str

    def layer_at(self, seconds: Fraction) -> Layer:
        gaps = zip((seconds - self.start, self.end - seconds), self.ramps, strict=True)
        coming, leaving = (
            min(Fraction(1), max(Fraction(0), gap / ramp)) if ramp else Fraction(1) for gap, ramp in gaps
        )
        return Layer(self.changes, float(min(coming, leaving)), leaving < coming)

    def describe(self) -> str:
        parts = [
            f"{name} {value:g}" if isinstance(value, float) else f"{name} {Path(str(value)).name}"
            for name, value in self.changes.items()
        ]
        if self.protect:
            parts.append(f"{len(self.protect)} protected")
        if any(self.ramps):
            parts.append("ramped")
        return ", ".join(parts) + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True)
class Timeline:
    """A timeline holds all the trims of one source. Where they overlap, a later one wins for the options it names."""

    trims: tuple[Trim, ...] = ()
    info: VideoInfo | None = field(default=None, repr=False)

    @cached_property
    def stretches(self) -> tuple[list[Fraction], list[list[Trim]]]:
        """The times at which the set of trims changes, and the set from each on."""
        edges = sorted({-_FOR_EVER, *(time - TOLERANCE for each in self.trims for time in (each.start, each.end))})
        sets: list[list[Trim]] = [[] for _ in edges]
        for trim in self.trims:
            for own in sets[
                bisect_right(edges, trim.start - TOLERANCE) - 1 : bisect_right(edges, trim.end - TOLERANCE) - 1
            ]:
                own.append(trim)
                if len(own) > MAX_OVERLAP:
                    raise SettingError(
                        f"trim {trim.number} makes more than {MAX_OVERLAP} that overlap, which is the limit"
                    )
        return edges, sets

    def at(self, pts: int) -> Grading:
        if not (self.trims and self.info):
            return Grading()
        seconds = seconds_into(self.info, pts)
        edges, sets = self.stretches
        return _grading([(trim, trim.layer_at(seconds)) for trim in sets[bisect_right(edges, seconds) - 1]])

    @property
    def gradings(self) -> list[Grading]:
        """Each different way in which frames are graded, at full strength."""
        every = (_grading([(trim, Layer(trim.changes)) for trim in own]) for own in self.stretches[1])
        return list({repr(each): each for each in every}.values())

    def touching(self, first_pts: int, last_pts: int) -> list[Trim]:
        if not self.info:
            return []
        edges, sets = self.stretches
        first, last = (bisect_right(edges, seconds_into(self.info, pts)) for pts in (first_pts, last_pts))
        by_number = {trim.number: trim for own in sets[first - 1 : last] for trim in own}
        return [by_number[number] for number in sorted(by_number)]

    def digest(self, times: Sequence[int]) -> str:
        """Hash all that the trims do to the frames at these times. The digest is empty if no trim touches them."""
        if not (times and (own := self.touching(times[0], times[-1]))):
            return ""
        looks = [trim.look_digest for trim in own]
        return hashlib.sha256(repr((looks, [self.at(pts) for pts in times])).encode()).hexdigest()[:24]


def _grading(layered: list[tuple[Trim, Layer]]) -> Grading:
    layers = tuple(layer for _, layer in layered if layer.changes)
    return Grading(layers, tuple((each, layer.weight) for trim, layer in layered for each in trim.protect))


def _cross_faded(timeline: Timeline) -> Timeline:
    """Where one trim ramps out as another ramps in, both ramps become the stretch that the two trims share."""
    edges, sets = timeline.stretches
    ramps = {trim.number: list(trim.ramps) for trim in timeline.trims}
    for later in (each for each in timeline.trims if each.ramps[0] and each.changes):
        for earlier in sets[bisect_right(edges, later.start) - 1]:
            shared = earlier.end - later.start
            is_followed = earlier.changes and earlier.start < later.start and earlier.end < later.end
            if is_followed and earlier.ramps[1] and shared < earlier.ramps[1] + later.ramps[0]:
                ramps[earlier.number][1] = ramps[later.number][0] = shared
    trims = (replace(trim, ramps=(ramps[trim.number][0], ramps[trim.number][1])) for trim in timeline.trims)
    return replace(timeline, trims=tuple(trims))


def load_timeline(options: FileOptions, info: VideoInfo) -> Timeline:
    """Read the file that `options.trims` names, if any, and refuse whatever is wrong with it."""
    if options.trims is None:
        return Timeline()
    written = read_trims(path := Path(options.trims))
    with naming(path):
        return make_timeline(written, path.parent, options, info)


def make_timeline(written: Sequence[TrimTable], folder: Path, options: PictureOptions, info: VideoInfo) -> Timeline:
    """Check written trims and place them on a source. The looks' paths are relative to `folder`."""
    exact_length = cache(lambda: exact_length_of(info))
    trims = []
    for number, table in enumerate(written, 1):
        try:
            entry = TrimEntry.checked(table, str)
            trims.append(trim := _trim(number, entry, folder, info))
            for name, time, spare in (("start", trim.start, 2 * TOLERANCE), ("end", trim.end, -1 / info.frame_rate)):
                # A header's length may be missing, or too short where recordings were joined.
                fits_header = info.seconds_in_header and time + spare <= _end(info, info.seconds_in_header)
                if (typed := getattr(entry, name)) is not None:
                    length = None if fits_header else exact_length()
                    check_inside(info, f"{name} {typed}", time if time < 0 else max(Fraction(0), time + spare), length)
        except SettingError as error:
            raise SettingError(f"trim {number}: {error}") from None
    timeline = _cross_faded(Timeline(tuple(trims), info))
    for own in {tuple(trim.number for trim in each): each for each in timeline.stretches[1] if each}.values():
        try:
            picture = PictureOptions.checked(
                options.part(PictureOptions) | {k: v for each in own for k, v in each.changes.items()}, str
            )
            model = load_model(picture.model, picture.look, picture.lut_coding)
            check_controls(model, picture.has_controls, any(each.protect for each in own))
        except SettingError as error:
            raise SettingError(f"trim {own[-1].number}: {error}") from None
    return timeline


def _trim(number: int, entry: TrimEntry, folder: Path, info: VideoInfo) -> Trim:
    start = -_FOR_EVER if entry.start is None else seconds_at(info, entry.start)
    end = _FOR_EVER if entry.end is None else seconds_at(info, entry.end)
    if end <= start:
        raise SettingError(f"its end, {entry.end}, must come after its start, {entry.start}")
    ramp_in, ramp_out = (
        seconds_of_length(info, each) for each in (entry.ramp if isinstance(entry.ramp, list) else [entry.ramp] * 2)
    )
    if max(ramp_in, ramp_out) > end - start:
        raise SettingError("its ramp is longer than it is")
    changes = entry.changes
    if "look" in changes:
        changes["look"] = located_look(changes["look"], folder)
    digest = model_digest("direct", changes["look"]) if "look" in changes else ""
    protect = tuple(_in_shares(each, info) for each in entry.rectangles)
    return Trim(number, start, end, (ramp_in, ramp_out), changes, protect, entry.note, digest)


def located_look(typed: str | None, folder: Path) -> str:
    if not typed or is_look_name(typed, folder):
        return str(typed or "none")
    if not (path := locate(folder, typed)).is_file():
        raise SettingError(f"look: there is no file {path}")
    return str(path.absolute())


def _in_shares(rectangle: list[float], info: VideoInfo) -> Rectangle:
    """Convert [left, top, width, height] in the source's picture to shares of the output's, which may have bars.

    The rectangle is in pixels if any of its numbers is above 1, and otherwise in shares.
    """
    own = info.own_shape
    sides = (own.width, own.height) * 2 if max(rectangle) > 1 else (1,) * 4
    left, top, width, height = (each / side for each, side in zip(rectangle, sides, strict=True))
    if max(left + width, top + height) > 1.001:
        size = f"{own.width}x{own.height}"
        raise SettingError(f"protect {[float(f'{each:g}') for each in rectangle]} reaches outside the {size} picture")
    across, down = info.picture_shares
    return Rectangle((1 - across) / 2 + left * across, (1 - down) / 2 + top * down, width * across, height * down)


def _end(info: VideoInfo, length: float) -> Fraction:
    return info.first_frame_seconds - info.start_seconds + Fraction(length).limit_denominator(10**6)


def exact_length_of(info: VideoInfo) -> Fraction | None:
    """Find where the picture ends, in seconds, by reading the file through. Give None for a pipe."""
    if info.pipe:
        return None
    whole = surveyed(replace(info, reading=replace(info.reading, start=None, duration=None), survey=None))
    assert whole.survey
    by_times = whole.survey.last_frame_seconds - info.start_seconds + 1 / info.stored_rate
    if info.sequence or whole.survey.last_frame_seconds:
        return by_times
    return count_frames(info.path, info.stream_index) / info.stored_rate


def looks_in(path: Path) -> list[str]:
    """The looks that a trims file names, as paths where they are files."""
    looks = []
    for number, each in enumerate(read_trims(path), 1):
        with naming(path, f"trim {number}: "):
            looks += [located_look(each["look"], path.parent)] if isinstance(each.get("look"), str) else []
    return looks


def trims_digest(path: Path) -> str:
    """Hash a trims file and its looks, ignoring comments and notes."""
    said = [{name: value for name, value in each.items() if name != "note"} for each in read_trims(path)]
    looks = [model_digest("direct", look) for look in looks_in(path)]
    return hashlib.sha256(repr((said, looks)).encode()).hexdigest()[:24]
