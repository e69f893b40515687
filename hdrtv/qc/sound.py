"""The loudness of a finished file's mixes, for its check and for a conversion's report."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypedDict

from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.aligning import Aligner
from hdrtv.media.sound.decoding import audio_context, is_decodable
from hdrtv.media.sound.loudness import measure
from hdrtv.media.sound.mixes import Input, mixes_to_measure
from hdrtv.media.write.census import Source
from hdrtv.media.write.encoded_sound import input_packets
from hdrtv.reports.report import QualityReport


class MeasuredMix(TypedDict):
    """A mix as a report's facts hold it."""

    name: str
    tracks: list[int]
    layout: str
    loudness: float | None  # In LUFS.
    true_peak: float | None  # In dBTP.


def measure_mixes(info: VideoInfo, layouts: Sequence[str]) -> list[MeasuredMix]:
    """Measure each mix of a file. `layouts` is --audio-layout."""
    if not info.is_one_file or info.stream_count < 2:
        return []
    info = replace(info, reading=replace(info.reading, salvage=True))
    with closing(Source(info, thorough=False)) as source:
        streams = [each for each in source.others if is_decodable(each)]
        if not streams:
            return []
        inputs = [Input(each.index, audio_context(each).layout.name) for each in streams]
        sound = mixes_to_measure(streams, inputs, layouts)
        blocks = Aligner(inputs, info, info.start_seconds, None).blocks_of(input_packets(sound, source, None))
        return [
            MeasuredMix(name=mix.name, tracks=list(mix.tracks), layout=mix.layout, loudness=lufs, true_peak=peak)
            for mix, (lufs, peak) in zip(sound.mixes, measure(sound.mixes, blocks), strict=True)
        ]


def add_loudness(report: QualityReport, mixes: Sequence[MeasuredMix]) -> None:
    """Add any mixes to a report's facts and summary."""
    if not mixes:
        return
    report.facts["mixes"] = list(mixes)
    report.conventions = dict(report.conventions)
    for number, mix in enumerate(mixes, 1):
        loudness, true_peak = (name + (f"_{number}" if number > 1 else "") for name in ("loudness", "true_peak"))
        report.summary |= {loudness: mix["loudness"], true_peak: mix["true_peak"]}
        report.conventions[loudness] = f"Loudness, {mix['name']}", "Integrated, in LUFS, by ITU-R BS.1770."
        report.conventions[true_peak] = f"True peak, {mix['name']}", "In dBTP, with four times the samples."
