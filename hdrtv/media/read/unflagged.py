"""Finding stretches of interlace that have no flags, in a source that is otherwise progressive.

Frames are taken in short groups, counted from the file's start, so an excerpt or a chunk finds what the whole does.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise

from hdrtv.media.pixels import is_on_gpu
from hdrtv.media.read.combing import Order, may_show_order, seen_order
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.samples import MAX_INTERLACED_ROWS
from hdrtv.media.read.scan import LEAST_SIGHTINGS, MAX_INTERLACED_RATE
from hdrtv.media.read.timing import Timed

_GROUP_FRAMES = 4  # It shares no factor with pulldown's cycle of five.


def with_seen_orders(frames: Iterable[Timed], info: VideoInfo) -> Iterator[Timed]:
    """Set `seen_order` on the frames of each group that shows one. Only a quick look is taken where groups meet."""
    if info.stored_rate > MAX_INTERLACED_RATE or info.stored.height > MAX_INTERLACED_ROWS:
        yield from frames
        return
    origin = float(info.first_frame_seconds / info.time_base)
    step = float(info.time_base * info.stored_rate)
    before: list[Timed] = []
    held: list[Timed] = []
    starts_combed = False
    for _, group in groupby(frames, lambda frame: round((frame.pts - origin) * step) // _GROUP_FRAMES):
        later = iter(group)
        first = next(later)
        if is_on_gpu(first.picture):
            yield from chain(held, [first], later)
            before = []
            held = []
            continue
        ends_combed = bool(held) and _are_alike(held[-1], first) and may_show_order(held[-1].picture, first.picture)
        yield from _with_agreed_order(held, [*before, *held, first]) if starts_combed or ends_combed else held
        before = held[-1:]
        held = [first, *later]
        starts_combed = ends_combed
    yield from _with_agreed_order(held, [*before, *held]) if starts_combed or not before else held


def _are_alike(one: Timed, other: Timed) -> bool:
    return one.format == other.format and not (is_on_gpu(one.picture) or is_on_gpu(other.picture))


def _with_agreed_order(group: list[Timed], around: list[Timed]) -> list[Timed]:
    seen = (seen_order(one.picture, other.picture) for one, other in pairwise(around) if _are_alike(one, other))
    orders: list[Order] = [order for order in seen if order]
    if len(orders) < LEAST_SIGHTINGS or len(set(orders)) > 1:
        return group
    return [frame if is_on_gpu(frame.picture) else frame._replace(seen_order=orders[0]) for frame in group]
