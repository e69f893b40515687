"""Giving a decoder threads without losing its word that a frame is damaged.

FFmpeg's H.264 decoder needs care. With slice threads it does not look for gaps in a frame. With frame threads, one
thread can hand a frame out, marked as sound, while another has yet to find the damage in it.
"""

from collections.abc import Iterable, Iterator

import av

from hdrtv.threads import usable_cores

_MOST_HELD_FRAMES = 15  # H.264 allows a decoder to hold back 16.
_FILLER = b"\0\0\0\1\x0c"  # A filler NAL unit. Its first four bytes are both a start code and its length.


def use_threads(decoder: av.VideoCodecContext, by_frames: bool) -> None:
    """Let a software decoder work on several frames at once, or else on the slices of one, as far as that is safe.

    It must then be given its packets through `until_drained`.
    """
    decoder.thread_type = "AUTO" if by_frames else "SLICE"
    if decoder.name != "h264":
        return
    threads = min(usable_cores() + 1, _MOST_HELD_FRAMES - decoder.reorder_depth)
    if by_frames and threads > 1 and _takes_filler(decoder.extradata):
        decoder.thread_count = threads
        decoder.reorder_depth += threads  # A frame is then held back until its own thread has finished.
    else:
        decoder.thread_count = 1


def until_drained(packets: Iterable[av.Packet], decoder: av.VideoCodecContext) -> Iterator[av.Packet | None]:
    """Yield the packets, and then whatever makes the decoder give its last frames."""
    yield from packets
    if decoder.name == "h264" and decoder.thread_count > 1:
        decoder.skip_frame = "NONREF"  # Only then may a packet have no picture in it.
        # A thread takes a new packet only when it has finished its last.
        yield from (av.Packet(_FILLER) for _ in range(decoder.thread_count))
    yield None


def _takes_filler(extradata: bytes | None) -> bool:
    """Tell whether NAL units follow start codes or lengths of four bytes. Shorter lengths are allowed, but rare."""
    return not extradata or len(extradata) < 5 or extradata[0] != 1 or extradata[4] & 3 == 3
