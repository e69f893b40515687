"""Lining conversions up with their reference, frame by frame."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from hdrtv.errors import InputError, SettingError
from hdrtv.metrics.motion import OffsetWatch, coarse
from hdrtv.metrics.signal import Signal
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import Measuring
from hdrtv.qc.footage import Footage, Still, lag_text, require_comparable, require_hdr
from hdrtv.qc.overlap import Area
from hdrtv.threads import in_thread

_OFFSET_ROWS = 180  # At most this many rows of each frame are read to find an offset.


class View(NamedTuple):
    """How some footage is read beside the reference: how many frames behind it runs, and which part counts."""

    footage: Footage
    offset: int = 0
    area: Area | None = None


class Pairing(NamedTuple):
    """A conversion that is lined up with its reference. They have so many `frames` in common."""

    converted: View
    reference: View
    source: View | None
    frames: int
    is_watched: bool = False  # Whether an offset is still to be looked for, as the frames are scored.
    alignment: dict[str, object] | None = None

    @property
    def first(self) -> int:
        """The reference's number for the first of those frames."""
        return max(-self.converted.offset, 0)


class Pair(NamedTuple):
    number: int  # The converted frame's.
    converted: Still
    reference: Still
    source: Still | None
    previous: tuple[Still, Still] | None  # The frames just before, in a video, if they are not a pair themselves.
    pixel_aspect: Fraction

    @property
    def sdr(self) -> Signal | None:
        return self.source.signal if self.source else None


class Moment(NamedTuple):
    """A frame of the reference, and its pairs by the numbers of the conversions that are scored there."""

    number: int
    reference: Still
    pairs: dict[int, Pair]


def line_up(
    converted: Footage, reference: Footage, source: Footage | None, options: Measuring, notify: Notify
) -> Pairing:
    """Check that a pair can be scored, or with --align find out how."""
    require_hdr(converted, reference)
    counts = converted.count, reference.count
    offset = options.offset
    areas: Sequence[Area | None] = (None, None)
    facts = None
    if options.align:
        from hdrtv.qc.alignment import find_alignment  # SciPy is slow to load.

        if counts[0] != counts[1] and abs(converted.rate / reference.rate - 1) > 0.05 and min(counts) > 1:
            rates = [f"{float(each.rate):.5g}" for each in (converted, reference)]
            raise InputError(f"{converted.path} has {rates[0]} frames a second but {reference.path} has {rates[1]}")
        alignment = find_alignment(converted, reference, offset)
        offset = alignment.offset
        areas = [alignment.area(sides) for sides in (alignment.own, alignment.reference)]
        areas = [
            None if area == whole.area else area for area, whole in zip(areas, (converted, reference), strict=True)
        ]
        facts = alignment.facts(converted, reference)
        for text in alignment.statements(converted, reference):
            notify(Notice(NoticeKind.CHANGED, text))
    else:
        require_comparable(converted, reference)
    is_watched = offset is None and not converted.is_still
    if is_watched and (counts[0] != counts[1] or options.every > 1):
        refuse_offset(converted, reference, detect_offset(converted, reference))
        is_watched = False
    if offset is None and counts[0] != counts[1]:
        raise InputError(
            f"{converted.path} has {counts[0]} frames but {reference.path} has {counts[1]}; "
            "--align or --offset 0 scores the overlap"
        )
    offset = offset or 0
    count = min(counts[0] - max(offset, 0), counts[1] - max(-offset, 0))
    if count < 1:
        raise SettingError(f"--offset {offset} leaves no frames that {converted.path} and {reference.path} both have")
    if count < max(counts):
        text = f"only {count} frames line up, of {counts[0]} in {converted.name} and {counts[1]} in the reference"
        notify(Notice(NoticeKind.LEFT_OUT, text))
    views = View(converted, offset, areas[0]), View(reference, 0, areas[1])
    return Pairing(*views, _view_of_source(source, *views) if source else None, count, is_watched, facts)


def _view_of_source(source: Footage, converted: View, reference: View) -> View:
    """Read an SDR source as whichever of the pair it has the size and the length of."""
    for view in converted, reference:
        if (source.size, source.count) == (view.footage.size, view.footage.count):
            return view._replace(footage=source)
    own = converted.footage
    if source.size != own.size:
        raise InputError(f"{own.path} is {own.size_text} but its source {source.path} is {source.size_text}")
    raise InputError(f"{own.path} has {own.count} frames but its source {source.path} has {source.count}")


def refuse_offset(converted: Footage, reference: Footage, found: int) -> None:
    if found:
        raise InputError(
            f"{lag_text(converted.path, found, reference.path)}; "
            f"pass --align or --offset {found} to line them up, or --offset 0 to score them as they are"
        )


def moments(pairings: Sequence[Pairing], every: int) -> Generator[Moment, None, None]:
    """Yield the reference's frames that any conversion has, with every Nth pair of each. Each view is decoded once."""
    views = {view for each in pairings for view in (each.converted, each.reference, each.source) if view}
    start = min(each.first for each in pairings)
    with ExitStack() as stack:

        def stills(footage: Footage, offset: int) -> Iterator[Still | None]:
            yield from [None] * max(0, -start - offset)
            yield from islice(stack.enter_context(closing(footage.stills())), max(0, start + offset), None)

        streams = {(view.footage, view.offset): stills(view.footage, view.offset) for view in views}
        before: dict[View, Still] = {}
        for number in range(start, max(each.first + each.frames for each in pairings)):
            wholes = {key: next(stream, None) for key, stream in streams.items()}
            now = {view: whole.within(view.area) for view in views if (whole := wholes[view.footage, view.offset])}
            if not (reference := wholes[pairings[0].reference.footage, 0]):
                return
            pairs = {}
            for index, (own, truth, source, count, *_) in enumerate(pairings):
                step = number - pairings[index].first
                if 0 <= step < count and step % every == 0 and own in now:
                    previous = (before[own], before[truth]) if every > 1 and step else None
                    sdr = now.get(source) if source else None
                    aspect = truth.footage.pixel_aspect
                    pairs[index] = Pair(number + own.offset, now[own], now[truth], sdr, previous, aspect)
            yield Moment(number, reference, pairs)
            before = now


def detect_offset(converted: Footage, reference: Footage) -> int:
    """Find how many frames one video lags another of the same size, from a few rows of their first frames."""
    watch = OffsetWatch()
    height = converted.size[1]
    rows = np.arange(0, height, -(-height // _OFFSET_ROWS))
    pairing = Pairing(View(converted), View(reference), None, min(converted.count, reference.count))
    with in_thread(moments([pairing], 1), "decode") as found:
        for pair in (pair for moment in found for pair in moment.pairs.values()):
            if watch.has_enough(coarse(pair.converted.signal.at(rows)), coarse(pair.reference.signal.at(rows))):
                break
    return watch.offset()
