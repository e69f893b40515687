"""All that is known of a source before it is decoded."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Stream

from hdrtv.frames import FrameFormat
from hdrtv.media.immersion import Immersion
from hdrtv.media.read.alpha import Matte
from hdrtv.media.read.geometry import Crop, Shape
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.pipe import Pipe
from hdrtv.media.read.scan import Interlacing, Scan
from hdrtv.media.tags import ColorTags
from hdrtv.notices import Notice
from hdrtv.options import Reading

LEAD_IN_FRAMES = 14  # Enough for any `LeadIn.frames`, and for the deinterlacer before them.
_FILM_RATE = Fraction(24000, 1001)
_MAX_TICKS_A_SECOND = 2_000_000


class Survey(NamedTuple):
    """The facts that only reading all of a source's packets can give."""

    last_frame_seconds: Fraction
    keyframe_gap: Fraction | None  # The longest gap in seconds. None if the source cannot be sought by time.
    lead_in_seconds: Fraction = Fraction(0)  # The longest that LEAD_IN_FRAMES last.
    uneven_times: tuple[int, ...] = ()  # Each frame's time in the stored time base, if the frame rate is variable.


@dataclass(frozen=True)
class VideoInfo:
    path: Path
    reading: Reading
    stream_index: int
    stored: FrameFormat  # The format of the largest and richest frames, before they are cropped and turned upright.
    stored_aspect: Fraction
    coded_aspect: Fraction | None  # The bitstream's pixel aspect for those frames. The container may overrule it.
    has_alpha: bool
    container_tags: ColorTags
    orientation: Orientation
    stored_time_base: Fraction
    stored_rate: Fraction  # Nominal. Each frame's own time is what counts.
    start_seconds: Fraction  # When the earliest stream starts.
    first_frame_seconds: Fraction
    seconds_in_header: float | None
    timecode: str | None
    has_captions: bool
    notices: tuple[Notice, ...]
    stated_peak: float | None = None  # MaxCLL, or else the mastering display's peak.
    immersion: Immersion = field(default_factory=Immersion)
    crop: Crop = field(default_factory=Crop)
    interlacing: Interlacing = field(default_factory=Interlacing)
    ignores_alpha: bool = False  # The fourth channel is only padding.
    matte: Matte | None = None
    programme: int | None = None  # If the source is a multiplex of several.
    foreign_streams: frozenset[int] = frozenset()  # The indices of the other programmes' streams.
    stream_count: int = 1  # How many streams show in the file's first seconds.
    sequence: tuple[tuple[int, Path], ...] = ()  # Frame numbers from 0, and their files.
    survey: Survey | None = None
    extra_lead_in_seconds: Fraction = Fraction(0)  # How many seconds of frames before an excerpt are decoded too.
    pipe: Pipe | None = None  # If the source is standard input. Then `path` is only its name in messages.
    tap: Callable[[av.Packet], None] | None = None  # In a live job, it takes the other tracks' packets.

    @property
    def is_one_file(self) -> bool:
        """Whether the source is a single file. Only a file can have other tracks, which a second pass reads."""
        return not (self.sequence or self.pipe)

    @property
    def is_live(self) -> bool:
        """Whether each frame must leave as soon as it can, in a job that may never end."""
        return self.tap is not None

    def other_streams(self, container: InputContainer) -> list[Stream]:
        """List the programme's streams in a container of this source, apart from its picture."""
        left_out = {*self.foreign_streams, self.stream_index}
        return [stream for stream in container.streams if stream.index not in left_out]

    @property
    def has_more_than_picture(self) -> bool:
        return self.stream_count - len(self.foreign_streams) > 1 or self.has_captions

    @property
    def scan(self) -> Scan:
        return self.interlacing.scan

    @property
    def format(self) -> FrameFormat:
        upright = self.orientation.format(self.crop.format(self.stored))
        width, height = self.reading.size or (upright.width, upright.height)
        return self.with_kept_fields(replace(upright, width=width, height=height))

    def with_kept_fields(self, format: FrameFormat) -> FrameFormat:
        """Give a format a row of chroma for each line if frames stay interlaced, so that nothing mixes fields."""
        if not (self.interlacing.kept and format.chroma_step[1] == 2):
            return format
        return replace(format, chroma_step=(format.chroma_step[0], 1), chroma_origin=(format.chroma_origin[0], 0.0))

    @property
    def own_shape(self) -> Shape:
        """The picture's shape once it is cropped and upright, before any --size."""
        upright = self.orientation.format(self.crop.format(self.stored))
        aspect = self.orientation.aspect(self.crop.aspect(self.stored, self.stored_aspect))
        return Shape(upright.width, upright.height, aspect)

    @property
    def pixel_aspect(self) -> Fraction:
        return Fraction(1) if self.reading.size else self.own_shape.pixel_aspect

    @property
    def picture_shares(self) -> tuple[float, float]:
        """How much of the output's width and height the source's picture fills. Bars fill the rest."""
        width, height = self.own_shape.size_within(self.shape)
        return width / self.shape.width, height / self.shape.height

    def aspect_of(self, coded: Fraction | None) -> Fraction:
        """The stored pixel aspect of a frame whose bitstream gives it this one."""
        return self.stored_aspect * (coded or 1) / (self.coded_aspect or 1)

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.format.width, self.format.height, self.pixel_aspect)

    @property
    def lead_in_seconds(self) -> Fraction:
        """How long before an excerpt decoding must start. A second covers an open group of pictures."""
        usual = max(Fraction(1), LEAD_IN_FRAMES / self.stored_rate)
        return self.extra_lead_in_seconds + (max(usual, self.survey.lead_in_seconds) if self.survey else usual)

    @property
    def frame_rate(self) -> Fraction:
        """The nominal frame rate after deinterlacing, or after undoing pulldown."""
        own = self.stored_rate
        return {Scan.INTERLACED: 2 * own, Scan.PULLDOWN: _FILM_RATE, Scan.TELECINE: own * 4 / 5}.get(self.scan, own)

    @property
    def time_base(self) -> Fraction:
        """The unit of decoded frames' times. If it can, it counts both the source's ticks and frames exactly."""
        ticks = math.lcm(self.stored_time_base.denominator, self.frame_rate.numerator)
        return Fraction(
            1,
            ticks if ticks <= _MAX_TICKS_A_SECOND else min(2 * self.stored_time_base.denominator, _MAX_TICKS_A_SECOND),
        )

    @property
    def window(self) -> tuple[Fraction | None, Fraction | None]:
        """The excerpt's start and end, on the source's clock."""
        start = self.start_seconds + (self.reading.start or 0)
        return start if self.reading.start else None, start + self.reading.duration if self.reading.duration else None

    @property
    def frames_expected(self) -> int | None:
        """An estimate of the number of frames to convert, for progress only."""
        seconds = min(
            (self.seconds_in_header or math.inf) - (self.reading.start or 0), self.reading.duration or math.inf
        )
        return max(1, round(seconds * self.frame_rate)) if math.isfinite(seconds) else None
