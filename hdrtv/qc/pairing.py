"""Lining a conversion up with its reference, frame by frame or picture by picture."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdrtv.errors import InputError, SettingError
from hdrtv.media.container import is_picture
from hdrtv.media.pictures import is_exr
from hdrtv.media.read.sequence import paired_files
from hdrtv.metrics.motion import coarse, find_offset
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.qc.footage import Footage, Still, require_comparable
from hdrtv.threads import in_thread

_OFFSET_FRAMES = 60
_MAX_OFFSET_FRAMES = 1500
_OFFSET_ROWS = 180  # At most this many rows of each frame are read to find an offset.


class Pair(NamedTuple):
    number: int
    converted: Still
    reference: Still
    source: Still | None
    previous: tuple[Still, Still] | None  # The frames just before, in a video, if they are not a pair themselves.
    follows: bool  # Whether the frames just before were the previous pair.
    pixel_aspect: Fraction


@dataclass(frozen=True)
class Pairing:
    pairs: Generator[Pair, None, None]
    count: int  # The number of pairs, before any are skipped for `every`.
    frames_a_second: int


def pair_up(
    converted: Path,
    reference: Path,
    source: Path | None,
    offset: int | None,
    every: int,
    read_as: str | None,
    notify: Notify,
) -> Pairing:
    def opened(converted: Path, reference: Path, source: Path | None = None) -> tuple[Footage, Footage, Footage | None]:
        found = (
            Footage(converted, notify, read_as),
            Footage(reference, notify, read_as),
            Footage(source, notify, sdr=True) if source else None,
        )
        require_comparable(*found)
        return found

    if any(path.is_dir() for path in (converted, reference)):
        if offset:
            raise SettingError("--offset is for videos; folders are paired by name")
        names = paired_files(
            [converted, reference, *filter(None, [source])], lambda path: is_picture(path) or is_exr(path)
        )
        chosen = ((number, opened(*paths)) for number, paths in enumerate(names) if number % every == 0)
        return Pairing(
            (pair._replace(number=number) for number, found in chosen for pair in _frames(*found, 0, 1)), len(names), 1
        )

    first, second, sdr = opened(converted, reference, source)
    counts = first.count(), second.count()
    if offset is None and not first.is_still and (found := detect_offset(first, second)):
        raise InputError(
            f"{converted} runs {abs(found)} frames {'behind' if found > 0 else 'ahead of'} {reference}; "
            f"pass --offset {found} to line them up, or --offset 0 to score them as they are"
        )
    if offset is None and counts[0] != counts[1]:
        raise InputError(
            f"{converted} has {counts[0]} frames but {reference} has {counts[1]}; --offset 0 scores the overlap"
        )
    if sdr and (source_count := sdr.count()) != counts[0]:
        raise InputError(f"{converted} has {counts[0]} frames but its source {sdr.path} has {source_count}")
    offset = offset or 0
    count = min(counts[0] - max(offset, 0), counts[1] - max(-offset, 0))
    if count < 1:
        raise SettingError(f"--offset {offset} leaves no frames that {converted} and {reference} both have")
    if count < max(counts):
        text = f"only {count} frames line up, of {counts[0]} converted and {counts[1]} in the reference"
        notify(Notice(NoticeKind.LEFT_OUT, text))
    return Pairing(_frames(first, second, sdr, offset, every), count, max(1, round(first.rate)))


def _frames(
    converted: Footage, reference: Footage, source: Footage | None, offset: int, every: int
) -> Generator[Pair, None, None]:
    with ExitStack() as stack:

        def stills(footage: Footage, skipped: int) -> Iterator[Still]:
            return islice(stack.enter_context(closing(footage.stills())), max(skipped, 0), None)

        sources = stills(source, offset) if source else repeat(None)
        previous = None
        for index, (first, second, sdr) in enumerate(
            zip(stills(converted, offset), stills(reference, -offset), sources, strict=False)
        ):
            if index % every == 0:
                follows = every == 1 and index > 0
                number = index + max(offset, 0)
                unscored = None if follows else previous
                yield Pair(number, first, second, sdr, unscored, follows, converted.pixel_aspect)
            previous = first, second


def detect_offset(converted: Footage, reference: Footage) -> int:
    """Find how many frames one video lags the other. It skips still frames, as programmes often open on a slate."""
    cells: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_OFFSET_FRAMES + _OFFSET_FRAMES // 3)
    moving = 0
    height = converted.size[1]
    rows = np.arange(0, height, -(-height // _OFFSET_ROWS))
    with in_thread(_frames(converted, reference, None, 0, 1), "decode") as pairs:
        for pair in islice(pairs, _MAX_OFFSET_FRAMES):
            cells.append((coarse(pair.converted.signal(rows)), coarse(pair.reference.signal(rows))))
            moving += bool(moving or (len(cells) > 1 and np.abs(cells[-1][1] - cells[-2][1]).max() > 2))
            if moving >= _OFFSET_FRAMES:
                break
    return find_offset([first for first, _ in cells], [second for _, second in cells]) if moving else 0
