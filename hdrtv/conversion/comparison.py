"""One frame before and after, for reports and previews."""

from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.conversion.stills import convert_still
from hdrtv.conversion.tally import metadata_of
from hdrtv.converter import Converter
from hdrtv.measure.footage import timecode_at
from hdrtv.media.read.decode import decode
from hdrtv.media.read.source import VideoInfo
from hdrtv.notices import Notify, ignore
from hdrtv.quality import views
from hdrtv.quality.signal import to_pq


class Comparison(NamedTuple):
    at: str
    light: Hdr10Metadata
    guessed_share: float | None  # With a look.
    views: dict[str, np.ndarray]


def label(info: VideoInfo, pts: int) -> str:
    return info.path.name if len(info.sequence) == 1 else timecode_at(info, pts)


def compare(
    converter: Converter, info: VideoInfo, start: Fraction, notify: Notify, kind: str | None = None
) -> Comparison:
    """Of the first frame from `start` seconds into the source."""
    with closing(
        decode(replace(info, reading=replace(info.reading, start=start, duration=None)), 1, notify)
    ) as batches:
        source = next(batches)
    (converted, part), [frame] = convert_still(converter, info, source, ignore, kind=kind), source.frames
    before, after = (
        views.shrunk(to_pq(batch.frames[0].planes, batch.format), info.pixel_aspect) for batch in (source, converted)
    )
    panels = {
        "Source": views.as_sdr(before),
        "Conversion": views.tone_mapped(after),
        "Conversion, in nits": views.false_colour(after),
    }
    if look := converter.model.look:
        rgb = source.format.sampled_rgb(frame.planes, 2 * views.VIEW_SIDE)
        deviation = views.resized(look.deviation_at(rgb, source.format.color), after.shape[:0:-1])
        panels["The look's uncertainty"] = views.banded(deviation, views.DELTA_E_SCALE)
    guessed_share = part.tally.columns["guessed_share"][0] if look else None
    return Comparison(label(info, frame.pts), metadata_of([part]), guessed_share, panels)
