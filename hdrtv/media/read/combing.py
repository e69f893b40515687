"""Seeing in the pictures themselves whether they are interlaced, and which field comes first."""

from collections.abc import Sequence
from typing import Literal

import av
import numpy as np

from hdrtv.media.pixels import planes_of

Order = Literal["tff", "bff"]

_BLOCK = 8
_COMB_RATIO = 1.5
_COMB_FLOOR = 4  # In 8-bit codes.
_STILL_BELOW = 1  # In 8-bit codes.
_ORDER_COLUMNS = 320
_MATCH_COLUMNS = 160
_QUICK_COLUMNS = 80
_LEAST_GAIN = 0.1
_LEAST_BLOCKS = 3
_LEAST_SHARE = 0.002
_CLEAR_RATIO = 1.3


def _luma(picture: av.VideoFrame, step: int) -> np.ndarray:
    plane = planes_of(picture)[1 if picture.format.is_rgb else 0]
    return (plane[:, ::step] >> (picture.format.components[0].bits - 8)).astype(np.int16)


def _block_magnitudes(values: np.ndarray) -> np.ndarray:
    rows = len(values) // _BLOCK
    columns = values.shape[1] // _BLOCK
    whole = np.abs(values[: rows * _BLOCK, : columns * _BLOCK])
    strips = whole.reshape(rows, _BLOCK, columns * _BLOCK).sum(1, dtype=np.int16)
    return strips.reshape(rows, columns, _BLOCK).mean(2) / _BLOCK


def _combing(luma: np.ndarray) -> np.ndarray:
    """Measure how much more each block differs between adjacent lines than within a field. Grain scores 0."""
    middle = 2 * luma[2:-2]
    across_fields = _block_magnitudes(luma[1:-3] + luma[3:-1] - middle)
    within = _block_magnitudes(luma[:-4] + luma[4:] - middle)
    return (across_fields - _COMB_RATIO * within - _COMB_FLOOR).clip(0, None)


def _moving(luma: np.ndarray, other: np.ndarray) -> np.ndarray:
    return _block_magnitudes((luma - other)[2:-2]) > _STILL_BELOW


def difference_of(frame: av.VideoFrame, other: av.VideoFrame) -> float:
    return float(np.square(_luma(frame, 4) - _luma(other, 4), dtype=np.int32).mean())


def is_combed(frame: av.VideoFrame, neighbours: Sequence[av.VideoFrame]) -> bool:
    """Tell whether some moving block of a planar frame is combed. Fine detail that holds still is not."""
    own = _luma(frame, 2)
    combed = _combing(own) > 0
    if not combed.any() or not neighbours:
        return bool(combed.any())
    return any((combed & _moving(own, _luma(other, 2))).any() for other in neighbours)


def matches_better(frame: av.VideoFrame, other: av.VideoFrame, line: int) -> bool:
    """Whether a frame's field on the even lines (0) or the odd ones (1) belongs with another frame's other field.

    The gain in fit is 1 times the difference of the two rival fields if it does, 0 if both are as far away in time,
    and -1 if the frame is whole. So detail that holds still counts for nothing.
    """
    step = max(1, frame.width // _MATCH_COLUMNS)
    luma = _luma(frame, step)[line:]
    around = (luma[:-2:2] + luma[2::2]) / np.float32(2)
    own = luma[1:-1:2] - around
    rival = _luma(other, step)[line:][1:-1:2] - around
    return bool(np.square(own).sum() - np.square(rival).sum() > _LEAST_GAIN * np.square(own - rival).sum())


def may_show_order(first: av.VideoFrame, second: av.VideoFrame) -> bool:
    """Tell from a few columns of two frames whether `seen_order` is worth its time."""
    step = max(1, first.width // _QUICK_COLUMNS)
    after = _luma(second, step)
    combed = _combing(after) > 0
    return bool(combed.any() and (combed & _moving(after, _luma(first, step))).any())


def seen_order(first: av.VideoFrame, second: av.VideoFrame) -> Order | None:
    """The field order that two consecutive planar frames show beyond doubt, if they do.

    Weave a field of one with the opposite field of the other. If the top field is first, then the first frame's bottom
    and the second's top are one field apart, and comb as much as each frame does. The other two are three apart, and
    comb more. A progressive picture combs alike both ways, whatever fine lines it holds.
    """
    step = max(1, first.width // _ORDER_COLUMNS)
    before = _luma(first, step)
    after = _luma(second, step)
    own = (_combing(before) + _combing(after)) / 2 * _moving(before, after)
    if np.count_nonzero(own) < max(_LEAST_BLOCKS, _LEAST_SHARE * own.size):
        return None
    # Only the combed places count, so that an interlaced ticker is found over a film.
    padded = np.pad(own > 0, [(1, 1), (2, 2)])
    near = np.lib.stride_tricks.sliding_window_view(padded, own.shape).any((0, 1))
    totals = []
    for top, bottom in ((after, before), (before, after)):
        woven = top.copy()
        woven[1::2] = bottom[1::2]
        totals.append(_combing(woven)[near].sum())
    if min(totals) > _CLEAR_RATIO * own.sum() or max(totals) < _CLEAR_RATIO * max(min(totals), own.sum()):
        return None
    return "tff" if totals[0] < totals[1] else "bff"
