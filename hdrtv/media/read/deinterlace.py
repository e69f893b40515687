"""Deinterlacing: one progressive frame for each field."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain

import av
import av.filter
import numpy as np

from hdrtv.media.pixels import planes_of
from hdrtv.media.read.timing import Timed

_BLOCK_ROWS, _BLOCK_COLUMNS = 8, 8  # Of every second column.
_COMB_RATIO = 1.5
_COMB_FLOOR = 4  # In 8-bit codes, as is the next.
_STILL_BELOW = 1


def to_fields(frames: Iterable[Timed], bottom_first: bool) -> Iterator[Timed]:
    """Deinterlace with FFmpeg's bwdif. A frame with no combing is shown twice instead, which keeps all its detail.

    The field order is each frame's own, unless `bottom_first` is set.
    """
    graph, previous = None, None
    waiting: deque[Timed] = deque()
    for frame in chain(frames, [None]):
        if frame is not None:
            graph = graph or _bwdif(frame.picture, bottom_first)
            waiting.append(frame)
        if graph is None:
            return
        graph.vpush(frame and frame.picture)
        while len(waiting) > (frame is not None):  # bwdif looks one frame ahead.
            current = waiting.popleft()
            fields = graph.vpull(), graph.vpull()
            neighbours = [each.picture for each in (previous, *waiting) if each]
            if not is_combed(current.picture, neighbours):
                fields = current.picture, current.picture
            duration = min(current.duration, waiting[0].pts - current.pts) if waiting else current.duration
            yield Timed(fields[0], current.pts, duration // 2, current.captions)
            yield Timed(fields[1], current.pts + duration // 2, duration - duration // 2, b"")
            previous = current


def _bwdif(frame: av.VideoFrame, bottom_first: bool) -> av.filter.Graph:
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    bwdif = graph.add("bwdif", f"mode=send_field:deint=all:parity={'bff' if bottom_first else 'auto'}")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    return graph


def is_combed(frame: av.VideoFrame, neighbours: list[av.VideoFrame]) -> bool:
    """Tell whether some moving block differs more between adjacent lines than within a field, as combing does."""

    def luma(picture: av.VideoFrame) -> np.ndarray:
        plane = planes_of(picture)[1 if picture.format.is_rgb else 0]
        return (plane[:, ::2] >> (picture.format.components[0].bits - 8)).astype(np.int16)

    def blocks(values: np.ndarray) -> np.ndarray:
        rows, columns = len(values) // _BLOCK_ROWS, values.shape[1] // _BLOCK_COLUMNS
        whole = np.abs(values[: rows * _BLOCK_ROWS, : columns * _BLOCK_COLUMNS])
        strips = whole.reshape(rows, _BLOCK_ROWS, columns * _BLOCK_COLUMNS).sum(1, dtype=np.int16)
        return strips.reshape(rows, columns, _BLOCK_COLUMNS).mean(2) / _BLOCK_ROWS

    own = luma(frame)
    middle = 2 * own[2:-2]
    combed = blocks(own[1:-3] + own[3:-1] - middle) > _COMB_RATIO * blocks(own[:-4] + own[4:] - middle) + _COMB_FLOOR
    if not combed.any() or not neighbours:
        return bool(combed.any())
    return any((combed & (blocks((own - luma(other))[2:-2]) > _STILL_BELOW)).any() for other in neighbours)
