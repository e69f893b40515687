"""Deciding once for a file whether it is progressive, interlaced or film with soft pulldown."""

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice, pairwise

import av
from av.container import InputContainer

from hdrtv.media.container import family

_TOP_FIRST, _BOTTOM_FIRST = (2, 4), (3, 5)  # FFmpeg's field orders.
_PLACES, _FRAMES_AT_EACH = 5, 6
_MAX_PACKETS_TO_A_FRAME = 2000
_NTSC_FIELD_SECONDS = 1001 / 60000


class Scan(Enum):
    PROGRESSIVE = "progressive"
    INTERLACED = "interlaced"
    PULLDOWN = "pulldown"


def some_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Yield whatever frames decode from the current position. Damage is ignored here; the real decode finds it."""
    with suppress(av.FFmpegError, IndexError):
        for packet in islice(container.demux(stream), _MAX_PACKETS_TO_A_FRAME):
            with suppress(av.FFmpegError):  # A stream may start in the middle of a group of pictures.
                yield from packet.decode()


def says_bottom_first(field_order: int) -> bool:
    return field_order in _BOTTOM_FIRST


def find_scan(container: InputContainer, stream: av.VideoStream, first: av.VideoFrame, field_order: int) -> Scan:
    """Find the scan type from the header's `field_order` and, for broadcast codings, from frames at five places."""
    declared = field_order in (*_TOP_FIRST, *_BOTTOM_FIRST)
    if stream.codec_context.name != "mpeg2video" and family(container) != "mpegts" and not first.interlaced_frame:
        return Scan.INTERLACED if declared else Scan.PROGRESSIVE
    runs = []
    for place in range(_PLACES if container.duration else 1):
        with suppress(av.FFmpegError):
            if place:
                container.seek((container.start_time or 0) + (container.duration or 0) * place // _PLACES)
            frames = islice(some_frames(container, stream), _FRAMES_AT_EACH)
            runs.append(
                [
                    (frame.interlaced_frame, frame.duration * float(stream.time_base or 0), frame.time)
                    for frame in frames
                ]
            )
    flagged = first.interlaced_frame + sum(interlaced for run in runs for interlaced, _, _ in run)
    film = [_is_pulldown(run) for run in runs if len(run) > 3]
    # Film on disc has a few interlaced frames, at edits and in titles.
    if sum(film) > len(film) / 2:
        return Scan.PULLDOWN
    return Scan.INTERLACED if flagged or declared else Scan.PROGRESSIVE


def _is_pulldown(run: list[tuple[bool, float, float]]) -> bool:
    """Whether frames last two and three fields in turn, by their times or else by their durations."""
    steps = [later - earlier for (_, _, earlier), (_, _, later) in pairwise(run) if earlier and later]
    for seconds in (steps, [duration for _, duration, _ in run]):
        fields = [round(each / _NTSC_FIELD_SECONDS, 1) for each in seconds]
        if len(fields) > 2 and all(abs(a + b - 5) < 0.2 and abs(a - b) > 0.8 for a, b in pairwise(fields)):
            return True
    return False
