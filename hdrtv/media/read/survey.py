"""One pass over a source's packets, with no decoding, before it is read in parts."""

from dataclasses import replace
from fractions import Fraction

from hdrtv.media.container import family, open_input
from hdrtv.media.read.demux import stamp
from hdrtv.media.read.reader import Reader
from hdrtv.media.read.source import Survey, VideoInfo
from hdrtv.notices import ignore

_BARE_STREAMS = ("h264", "hevc", "mpegvideo", "m4v", "gif")  # Their times are counted from the start, if at all.


def surveyed(info: VideoInfo) -> VideoInfo:
    """With its `survey`. Raises for damage to the container, which a reader that skips ahead would not notice."""
    if info.survey:
        return info
    if info.sequence:
        return replace(info, survey=Survey(info.sequence[-1][0] * info.stored_time_base, Fraction(0)))
    last, keyframe, longest, timed = 0, None, 0, True
    reader, stop = Reader(info, ignore), info.window[1]
    with open_input(info.path) as container:
        seekable = family(container) not in _BARE_STREAMS
        for packet in reader.video_packets(container):
            if (when := stamp(packet)) is None:
                timed = timed and not packet.is_keyframe
                continue
            keyframe = when if keyframe is None else keyframe
            last, longest = max(last, when), max(longest, when - keyframe)
            keyframe = when if packet.is_keyframe else keyframe
            if stop is not None and last * info.stored_time_base >= stop:
                break
    seekable = seekable and timed and not reader.clock_jumps
    tick = info.stored_time_base
    return replace(info, survey=Survey(min(last * tick, stop or last * tick), longest * tick if seekable else None))
