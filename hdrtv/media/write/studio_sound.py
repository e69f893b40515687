"""Sound as MXF and transport streams hold PCM: 24 bits at 48 kHz, in mono tracks or in the pairs of SMPTE ST 302."""

import math
import struct
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Stream

from hdrtv.media.sound.decoding import RATE, Decoder, audio_context, is_gap_or_overlap
from hdrtv.media.write.sound import first_sample, pcm_packet

MAX_PAIRED_CHANNELS = 8
_BLOCK = 1024  # Samples.
_AES_BLOCK = 192  # Samples from one framing bit to the next.


def is_exact(stream: Stream, pcm_codec: str | None) -> bool:
    """Tell whether 24-bit PCM at 48 kHz holds a lossless track's samples unchanged."""
    context = audio_context(stream)
    return context.sample_rate == RATE and pcm_codec in ("pcm_s16le", "pcm_s24le") and not context.codec.lossy


class StudioSound:
    """A converter of one audio track to 24-bit PCM at 48 kHz, which fills gaps with silence and cuts overlaps.

    If `end` is given, the PCM runs from `origin` to `end`, in seconds on the source's clock.
    """

    def __init__(self, output: OutputContainer, layout: av.AudioLayout, origin: Fraction, end: Fraction | None) -> None:
        self.layout = layout
        self._channels = layout.nb_channels
        self._is_mono = output.format.name == "mxf"
        self.targets: list[Stream] = [
            output.add_stream("pcm_s24le", RATE, layout="mono") for _ in range(self._channels * self._is_mono)
        ] or [output.add_mux_stream("s302m", RATE)]
        self._position = None if end is None else round(origin * RATE)
        self._end = None if end is None else round(origin * RATE) + math.ceil((end - origin) * RATE) + 1
        self._decoder = Decoder("s32", layout, RATE)
        self._is_first = True

    def packets(self, packet: av.Packet) -> Iterator[av.Packet]:
        """Decode a packet at once, and give its PCM. Silence before it is made only as it is taken."""
        start = first_sample(packet, RATE)
        blocks = [frame.to_ndarray().reshape(-1, self._channels) for frame in self._decoder.frames(packet)]
        samples = np.concatenate([np.zeros((0, self._channels), np.int32), *blocks])
        return self.placed(samples, start)

    def placed(self, samples: np.ndarray, start: int) -> Iterator[av.Packet]:
        """Give the PCM of int32 samples (count, channels), which begin at the sample `start`."""
        self._position = start if self._position is None else self._position
        if self._is_first or is_gap_or_overlap(start, self._position, RATE):
            samples = samples[max(0, self._position - start) :]
            yield from self._silence_until(start)
        self._is_first = False
        yield from self._packetized(samples)

    def closing_silence(self) -> Iterator[av.Packet]:
        """Give the silence from the last packet to the end, since MXF needs audio beside every frame."""
        return self._silence_until(self._end) if self._end is not None else iter(())

    def _silence_until(self, stop: int) -> Iterator[av.Packet]:
        stop = stop if self._end is None else min(stop, self._end)
        while self._position is not None and self._position < stop:
            yield from self._packetized(np.zeros((min(_BLOCK, stop - self._position), self._channels), np.int32))

    def _packetized(self, samples: np.ndarray) -> Iterator[av.Packet]:
        assert self._position is not None
        samples = samples if self._end is None else samples[: max(0, self._end - self._position)]
        for block in (samples[at : at + _BLOCK] for at in range(0, len(samples), _BLOCK)):
            for target, data in zip(
                self.targets, self._mono(block) if self._is_mono else self._paired(block), strict=True
            ):
                yield pcm_packet(data, self._position, len(block), target, RATE)
            self._position += len(block)

    def _mono(self, block: np.ndarray) -> list[bytes]:
        return [channel.astype("<i4").view(np.uint8).reshape(-1, 4)[:, 1:].tobytes() for channel in block.T]

    def _paired(self, block: np.ndarray) -> list[bytes]:
        """Pack samples as an ST 302 payload. Mono fills both halves of a pair; other odd channels pair with silence."""
        whole = np.pad(block, ((0, 0), (0, self._channels % 2)), "edge" if self._channels == 1 else "constant")
        words = np.zeros((*whole.shape, 28), np.uint8)  # Each is a sample from its lowest bit on, then four flags.
        words[..., :24] = np.unpackbits(whole.astype("<i4")[..., None].view(np.uint8)[..., 1:], -1, bitorder="little")
        words[-(self._position or 0) % _AES_BLOCK :: _AES_BLOCK, ::2, 27] = 1
        data = np.packbits(words).tobytes()
        return [struct.pack(">2H", len(data), (whole.shape[1] // 2 - 1) << 14 | 2 << 4) + data]
