"""The loudness of a finished file's mixes, for its check and for a conversion's report."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from hdrtv.media.read.info import VideoInfo
from hdrtv.media.sound.aligning import Aligner
from hdrtv.media.sound.decoding import audio_context, is_decodable
from hdrtv.media.sound.loudness import measure
from hdrtv.media.sound.mixes import Input, mixes_to_measure
from hdrtv.media.write.census import Source
from hdrtv.media.write.encoded_sound import packets_of
from hdrtv.reports.report import QualityReport


def add_loudness(report: QualityReport, info: VideoInfo, layouts: Sequence[str]) -> None:
    """Measure each mix of a file, and add it to the report's facts and summary. `layouts` is --audio-layout."""
    if not info.is_one_file or info.stream_count < 2:
        return
    info = replace(info, reading=replace(info.reading, salvage=True))
    with closing(Source(info, thorough=False)) as source:
        streams = [each for each in source.others if is_decodable(each)]
        if not streams:
            return
        inputs = [Input(each.index, audio_context(each).layout.name) for each in streams]
        sound = mixes_to_measure(streams, inputs, layouts)
        blocks = Aligner(inputs, info, info.start_seconds, None).blocks_of(packets_of(sound, source, None))
        measured = list(zip(sound.mixes, measure(sound.mixes, blocks), strict=True))
    report.facts["mixes"] = [
        {"name": mix.name, "tracks": list(mix.tracks), "layout": mix.layout, "loudness": lufs, "true_peak": peak}
        for mix, (lufs, peak) in measured
    ]
    report.conventions = dict(report.conventions)
    for number, (mix, (lufs, peak)) in enumerate(measured, 1):
        loudness, true_peak = (name + f"_{number}" * (number > 1) for name in ("loudness", "true_peak"))
        report.summary |= {loudness: lufs, true_peak: peak}
        report.conventions[loudness] = f"Loudness, {mix.name}", "Integrated, in LUFS, by ITU-R BS.1770."
        report.conventions[true_peak] = f"True peak, {mix.name}", "In dBTP, with four times the samples."
