"""Integrated loudness and true peak by ITU-R BS.1770, as FFmpeg's ebur128 filter measures them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
import numpy as np

from hdrtv.errors import InputError
from hdrtv.media.sound.decoding import RATE, audio_frame
from hdrtv.media.sound.mixes import LAYOUTS, Mix, Mixes
from hdrtv.notices import Notice, NoticeKind, Notify

_SILENT_LUFS = -70  # The absolute gate.
_STEP = RATE // 10  # The filter gives its results after every so many samples.
_DOWNMIX_PEAK = -1.0  # In dBTP.
# BS.1770 weighs only the side surrounds more, and the filter all surrounds. So 7.1's rear ones go as front speakers.
_MEASURED_AS = {"7.1": "7.1(wide-side)"}


class Loudness(NamedTuple):
    lufs: float | None  # None for silence, and for less than 0.4 s.
    true_peak: float | None  # In dBTP. None for digital silence.


class _Meter:
    def __init__(self, layout: str) -> None:
        self._layout = _MEASURED_AS.get(layout, layout)
        self._channels = len(LAYOUTS[layout])
        self._samples = 0
        self._last: av.AudioFrame | None = None
        self._graph = graph = av.filter.Graph()
        graph.threads = 1  # The filter uses no more, and idle ones would last until garbage is collected.
        source = graph.add_abuffer(sample_rate=RATE, format="flt", layout=self._layout, time_base=Fraction(1, RATE))
        graph.link_nodes(source, graph.add("ebur128", "metadata=1:peak=true"), graph.add("abuffersink")).configure()

    def add(self, samples: np.ndarray) -> None:
        self._graph.push(audio_frame(samples, self._layout, self._samples))
        self._samples += len(samples)
        with suppress(BlockingIOError):
            while isinstance(frame := self._graph.pull(), av.AudioFrame):
                self._last = frame

    def finish(self) -> Loudness:
        lufs = self._stated("I", _SILENT_LUFS)
        self.add(np.zeros((2 * _STEP, self._channels), np.float32))  # The last samples must count for the peak.
        peak = self._stated("true_peak", 0)
        return Loudness(
            round(lufs, 2) if lufs > _SILENT_LUFS else None, round(20 * math.log10(peak), 2) if peak else None
        )

    def _stated(self, name: str, default: float) -> float:
        return float(self._last.metadata.get(f"lavfi.r128.{name}", default)) if self._last else default


def measure(mixes: Sequence[Mix], blocks: Iterable[np.ndarray]) -> list[Loudness]:
    """Measure each mix, from the blocks of an `Aligner`."""
    meters = [_Meter(mix.layout) for mix in mixes]
    for block in blocks:
        for mix, meter in zip(mixes, meters, strict=True):
            meter.add(block @ mix.matrix)
    return [meter.finish() for meter in meters]


def levelled(sound: Mixes, blocks: Iterable[np.ndarray], target: float | None, source: object, notify: Notify) -> Mixes:
    """Give each mix the one gain that takes it to `target` LUFS. With no target, only keep a downmix from clipping."""

    def with_gains() -> Iterator[Mix]:
        for mix, (lufs, peak) in zip(sound.mixes, measure(sound.mixes, blocks), strict=True):
            if target is None:
                gain = min(0, _DOWNMIX_PEAK - peak) if mix.is_downmix and peak is not None else 0
            elif lufs is None or peak is None:
                notify(Notice(NoticeKind.INFO, f"left the level of {mix.name}, which is too quiet or short to measure"))
                gain = 0
            elif peak + (gain := target - lufs) > 0:
                raise InputError(
                    f"{mix.name} of {source} would clip at --loudness {target:g}: it is at {lufs:.1f} LUFS and peaks "
                    f"at {peak:.1f} dBTP, so it can reach {math.floor(10 * (lufs - peak)) / 10:g} LUFS at most"
                )
            if gain:
                notify(Notice(NoticeKind.CHANGED, f"changed the level of {mix.name} by {gain:+.1f} dB"))
            yield mix.louder_by(gain)

    return sound._replace(mixes=tuple(with_gains()))
