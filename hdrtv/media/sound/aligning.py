"""Decoding several audio tracks in step, as one run of samples with no gap."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import av
import numpy as np

from hdrtv.errors import InputError
from hdrtv.media.container import fraction
from hdrtv.media.read.demux import stamp
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.decoding import RATE, Decoder, is_gap_or_overlap
from hdrtv.media.sound.mixes import Input

_LEAST_BLOCK = RATE // 25  # Samples.
_MOST_LAG = 10 * RATE  # A track that is further behind the others has ended or paused.
_WARM_UP_SECONDS = 1  # A decoder needs some packets before an excerpt's first.


class _Track:
    """One track's decoded samples that wait for the other tracks'. Positions count samples on the source's clock."""

    def __init__(self, source: Input, position: int) -> None:
        self.decoder = Decoder("flt", av.AudioLayout(source.layout), RATE)
        self.channels = source.channels
        self.waiting = [self.silence(0)]
        self.end = position
        self.is_placed = False  # Whether its last samples were put at their own time, so that the next may follow on.

    def silence(self, count: int) -> np.ndarray:
        return np.zeros((count, self.channels), np.float32)

    def add(self, samples: np.ndarray) -> None:
        self.waiting.append(samples)
        self.end += len(samples)

    def take(self, count: int) -> np.ndarray:
        samples = np.concatenate(self.waiting)
        self.waiting = [samples[count:]]
        return samples[:count]


class Aligner:
    """An aligner turns the inputs' packets into float32 blocks (samples, all channels) at 48 kHz.

    They run from `start` to the end of the longest track or to `stop`, in seconds. Gaps are filled with silence.
    """

    def __init__(self, inputs: Sequence[Input], info: VideoInfo, start: Fraction, stop: Fraction | None) -> None:
        self._info = info
        self._start = start
        self.position = round(start * RATE)  # That of the next block.
        self._stop = None if stop is None else round(stop * RATE)
        self._tracks = {each.track: _Track(each, self.position) for each in inputs}

    def blocks_of(self, packets: Iterable[av.Packet]) -> Iterator[np.ndarray]:
        """Give all the blocks that a source's packets make. Those of other tracks are passed over."""
        for packet in packets:
            yield from self.add(packet)
            if self.position == self._stop:
                return
        yield from self._ready(most_lag=0, least=1)

    def add(self, packet: av.Packet) -> Iterator[np.ndarray]:
        """Decode a packet, and give the blocks that it completes."""
        track = self._tracks.get(packet.stream.index)
        when = stamp(packet)
        if not track or (when is not None and when * fraction(packet.time_base) < self._start - _WARM_UP_SECONDS):
            return
        try:
            blocks = [frame.to_ndarray().reshape(-1, track.channels) for frame in track.decoder.frames(packet)]
        except (av.FFmpegError, ValueError) as error:
            # A recording may start inside a packet.
            if track.is_placed and not self._info.reading.salvage:
                raise InputError(f"audio track {packet.stream.index} of {self._info.path} is damaged") from error
            return
        samples = np.concatenate([track.silence(0), *blocks])
        if (seconds := track.decoder.seconds) is not None:
            start = round(seconds * RATE)
            if not track.is_placed or is_gap_or_overlap(start, track.end, RATE):
                samples = samples[max(0, track.end - start) :]
                track.is_placed = len(samples) > 0
                while track.end < start and self.position != self._stop:
                    track.add(track.silence(min(start - track.end, RATE)))
                    yield from self._ready()
        track.add(samples)
        yield from self._ready()

    def finish(self) -> Iterator[np.ndarray]:
        return self.blocks_of(())

    def _ready(self, most_lag: int = _MOST_LAG, least: int = _LEAST_BLOCK) -> Iterator[np.ndarray]:
        tracks = self._tracks.values()
        due = max(track.end for track in tracks) - most_lag
        for track in (each for each in tracks if each.end < due):
            track.add(track.silence(due - track.end))
            track.is_placed = False
        end = min(track.end for track in tracks)
        is_last = self._stop is not None and end >= self._stop
        count = (self._stop if is_last and self._stop is not None else end) - self.position
        if count >= (1 if is_last else least):
            self.position += count
            yield np.hstack([track.take(count) for track in tracks])
