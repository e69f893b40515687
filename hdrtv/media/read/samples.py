"""Looking at frames from all over a source before it is converted. The first alone may be a slate, or a black frame."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from typing import NamedTuple

import av
from av.container import InputContainer

from hdrtv.media.container import BARE_STREAMS, JOINABLE, family, video_codec
from hdrtv.media.pixels import frame_facts, has_alpha, planar, planes_of
from hdrtv.media.read.combing import Order, seen_order

_MAX_PACKETS_TO_A_FRAME = 2000
_MOST_PLACES = 9
_SECONDS_A_PLACE = 4
_SMALL_PIXELS = 500_000
_OPENING_PIXELS = 12_000_000
_OPENING_FRAMES = 50
_PIPED_FRAMES = 6  # Nothing is written until they have come.
MAX_INTERLACED_ROWS = 1152
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class Sample(NamedTuple):
    seconds: float | None
    duration_seconds: float
    flagged: bool  # Whether the frame is flagged as interlaced.
    flagged_order: Order | None = None  # This and the next are given only where the picture shows an order.
    seen_order: Order | None = None


@dataclass
class Samples:
    runs: list[list[Sample]] = field(default_factory=list)  # A run is a list of consecutive frames.
    kinds: dict[object, av.VideoFrame] = field(default_factory=dict)  # One frame of each size, layout and aspect.
    shows_anything: bool = False  # Whether any frame is not wholly transparent.

    def add_run(self, frames: Iterable[av.VideoFrame], look_for_combs: bool) -> None:
        run: list[Sample] = []
        before = None
        for frame in frames:
            layout = frame.width, frame.height, frame.format.name
            if frame.key_frame or not run:
                self.kinds.setdefault((layout, frame_facts(frame).pixel_aspect), frame)
            if has_alpha(frame.format) and not self.shows_anything:
                self.shows_anything = bool(planes_of(planar(frame), with_alpha=True)[3].any())
            sample = Sample(frame.time, frame.duration * float(frame.time_base or 0), frame.interlaced_frame)
            if look_for_combs and frame.height <= MAX_INTERLACED_ROWS:
                picture = planar(frame)
                if before and before[0] == layout and (order := seen_order(before[1], picture)):
                    flag: Order = "tff" if frame_facts(frame).top_first else "bff"
                    sample = sample._replace(flagged_order=flag if sample.flagged else None, seen_order=order)
                before = layout, picture
            run.append(sample)
        if run not in self.runs:  # With few keyframes, two seeks can land on the same one.
            self.runs.append(run)


def decoder_of(stream: av.VideoStream) -> av.VideoCodecContext:
    """The stream's own decoder, unless that would miss the alpha that WebM stores beside each frame."""
    context = stream.codec_context
    has_alpha = any(key.lower() == "alpha_mode" and value != "0" for key, value in stream.metadata.items())
    if has_alpha and (name := _ALPHA_DECODERS.get(context.name)) and name in av.codecs_available:
        return video_codec(name, "r")
    return context


def some_frames(packets: Iterable[av.Packet | None], decoder: av.VideoCodecContext) -> Iterator[av.VideoFrame]:
    """Yield whatever frames decode. Damage is ignored here; the real decode finds it."""
    with suppress(av.FFmpegError, IndexError):
        for packet in islice(packets, _MAX_PACKETS_TO_A_FRAME):
            with suppress(av.FFmpegError):  # A stream may start in the middle of a group of pictures.
                yield from decoder.decode(packet)


def take_samples(
    container: InputContainer,
    stream: av.VideoStream,
    decoder: av.VideoCodecContext,
    first: av.VideoFrame,
    rest: Iterator[av.VideoFrame],
    can_seek: bool,
) -> Samples:
    """Sample the opening, of which `first` is already decoded, and some later places. It is quick beside the job."""
    samples = Samples()
    pixels = first.width * first.height
    is_broadcast = first.interlaced_frame or decoder.name == "mpeg2video" or family(container) == "mpegts"
    count = 6 if is_broadcast or pixels < _SMALL_PIXELS else 3 if first.height <= MAX_INTERLACED_ROWS else 1
    opening = min(_OPENING_FRAMES, _OPENING_PIXELS // pixels) if pixels < _SMALL_PIXELS else count
    opening = opening if can_seek else min(opening, _PIPED_FRAMES)
    samples.add_run(chain([first], islice(rest, opening - 1)), True)
    if len(samples.runs[0]) < opening or not can_seek:
        return samples
    seconds = (container.duration or 0) / av.time_base
    least = 5 if is_broadcast or pixels < _SMALL_PIXELS or not seconds else 3
    places = min(_MOST_PLACES, max(least, int(seconds / _SECONDS_A_PLACE)))
    for place in range(1, places):
        with suppress(av.FFmpegError):
            if family(container) in (*JOINABLE, *BARE_STREAMS):  # Their clocks may jump, or be missing.
                container.seek((container.size or 0) * place // places, unsupported_byte_offset=True)
            else:
                container.seek((container.start_time or 0) + (container.duration or 0) * place // places)
            decoder.flush_buffers()
            packets = dropwhile(lambda each: not each.is_keyframe, islice(container.demux(stream), 10**4))
            samples.add_run(islice(some_frames(packets, decoder), count), True)
    return samples
