"""Decoding one audio track to samples, and making frames of samples."""

from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.stream import Stream

from hdrtv.media.container import fraction

RATE = 48_000  # That of all sound that hdrtv makes or measures.
_MAX_JITTER = Fraction(1, 100)  # Seconds. Discs and coarse clocks misplace packets by up to half of this.


def audio_context(stream: Stream) -> av.AudioCodecContext:
    """Give the codec context of a stream that is known to be audio in a coding that FFmpeg knows."""
    context = stream.codec_context
    assert isinstance(context, av.AudioCodecContext)
    return context


def is_decodable(stream: Stream) -> bool:
    """Tell whether a stream is audio that FFmpeg can decode, and whose rate and channels it has found."""
    context = stream.codec_context
    return isinstance(context, av.AudioCodecContext) and bool(context.sample_rate and context.layout.nb_channels)


def audio_frame(samples: np.ndarray, layout: str, position: int) -> av.AudioFrame:
    """Make a frame of float32 samples (count, channels), which starts at this many samples."""
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", layout)
    frame.sample_rate = RATE
    frame.time_base = Fraction(1, RATE)
    frame.pts = position
    return frame


def is_gap_or_overlap(start: int, expected: int, rate: int) -> bool:
    """Tell whether a packet starts further from where it was expected than jitter explains. Both are in samples."""
    return abs(start - expected) > _MAX_JITTER * rate


class Decoder:
    """A decoder that gives one sample format, layout and rate, even if those of the track change part-way.

    Where the track has fewer channels than the layout, each keeps its place and its level.
    """

    def __init__(self, format: av.AudioFormat | str, layout: av.AudioLayout, rate: int) -> None:
        self._wanted = format, layout, rate
        self._input_kind: tuple[str, str, int] | None = None
        self._resampler: av.AudioResampler | None = None
        self.seconds: Fraction | None = None  # When the last packet's first sample sounds, if it had any and a time.

    def frames(self, packet: "av.Packet[av.AudioStream]") -> Iterator[av.AudioFrame]:
        self.seconds = None
        for frame in packet.decode():
            # A frame's time is after any samples that the encoder's delay hides.
            if self.seconds is None and frame.pts is not None:
                self.seconds = frame.pts * fraction(packet.time_base)
            kind = frame.format.name, frame.layout.name, frame.sample_rate
            if self._resampler is None or kind != self._input_kind:
                self._resampler = av.AudioResampler(*self._wanted)
                self._input_kind = kind
            frame.pts = None
            frame.time_base = Fraction(1, frame.sample_rate)
            yield from self._resampler.resample(frame)
