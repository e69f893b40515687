"""The plan of an encoded video: all that its chunks must have in common, settled before the first is converted."""

import hashlib
import json
import math
import re
import secrets
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import hdrtv
from hdrtv.analysis.measures import Needs
from hdrtv.converter import Converter
from hdrtv.errors import SettingError
from hdrtv.files.stamps import stamp
from hdrtv.frames import output_video_format
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.survey import surveyed
from hdrtv.media.syntax import dolby
from hdrtv.media.write.codecs import CODECS, Encoding, encoder_versions, keyframe_interval
from hdrtv.media.write.containers import container_of, suffixes_for
from hdrtv.media.write.encode import Presentation
from hdrtv.media.write.tracks import TrackPlan, plan_tracks
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import DEFAULT_CHUNK_SECONDS, FIELD_CODECS, FileOptions, Options
from hdrtv.shots.trims.timeline import Timeline, load_timeline

# Options that are left out of the fingerprint. The model and the LUTs count by their content instead, and each chunk
# has a digest of its own trims.
_NOT_FINGERPRINTED = (
    "device", "model", "look", "down_lut", "trims", "title", "keep_chunks", "decoder", "trust_source", "keep_location",
    "ts_system", "audio", "audio_bitrate", "audio_layout", "audio_downmix", "loudness",
)  # fmt: skip
# Encoder parameters whose promise spans the whole stream. A new encoder in mid-stream would break it.
_WHOLE_STREAM = re.compile(r"(^|:)\s*(keyint|g|vbv[-_]\w+|hrd|b|bitrate|maxrate|bufsize|tbr|mbr|pass|zones|qpfile)\b")


@dataclass(frozen=True)
class Plan:
    info: VideoInfo
    destination: Path
    options: Options
    presentation: Presentation
    engine_kind: str  # Never "auto": every chunk must come from the same kind of engine.
    engine_label: str
    needs: Needs
    tracks: TrackPlan
    timeline: Timeline
    period: Fraction  # Seconds from one chunk to the next, or 0 for a single chunk.
    source_stamp: str  # It covers only the files' sizes and dates, on which all machines agree.
    model_digest: str
    software: dict[str, str]

    @property
    def shortest_chunk(self) -> float:
        """The least length in seconds of any chunk but the last. Cuts can start one late and the next early."""
        return float(self.period) * (1 if self.options.keyframe_seconds else 0.75)

    @cached_property
    def description(self) -> dict[str, object]:
        """Everything that affects a chunk's content. A stored chunk is reused only if all of it is unchanged."""
        settings = {
            key: value for key, value in self.options.part(FileOptions).items() if key not in _NOT_FINGERPRINTED
        }
        return {
            "path": self.info.path.name,
            "source": self.source_stamp,
            "model": self.model_digest,
            "settings": settings | {"drop": self.options.dropped, "engine": self.engine_kind},
            "scan": self.info.scan.value,
            "period": self.period,
            "software": self.software,
        }

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.description, default=str).encode()).hexdigest()[:24]


def make_plan(converter: Converter, options: Options, info: VideoInfo, destination: Path, notify: Notify) -> Plan:
    """Refuse whatever cannot be done, before any work, and open the engine."""
    shown = presentation(options, info, notify)
    shown = replace(shown, format=replace(shown.format, p010=options.encoder == "nvenc" and options.decoder != "cpu"))
    container = container_of(destination)
    suffix = destination.suffix.lower()
    if options.codec not in container.codecs:
        raise SettingError(
            f"--codec {options.codec} goes in {' or '.join(suffixes_for(options.codec))}, not {destination}; "
            f"{suffix} holds {', '.join(container.codecs)}"
        )
    if options.dolby_vision and not container.has_dolby_vision:
        raise SettingError(f"--dolby-vision goes in .mp4, .mov or .mkv, not {destination}")
    if options.dolby_vision and not any(dolby.levels_for(shown.format.width, shown.format.height, shown.frame_rate)):
        raise SettingError(f"{info.path} has pictures too large or too many for any level of --dolby-vision")
    if container.rates and shown.frame_rate not in container.rates:
        rates = ", ".join(f"{float(each):.5g}" for each in sorted(container.rates))
        raise SettingError(f"{suffix} holds {rates} fps, and {info.path} has {float(shown.frame_rate):.5g}; write .mov")
    check_fields(options, info)
    if shown.fields and options.codec in container.only_progressive:
        raise SettingError(f"{suffix} cannot hold interlaced {options.codec}; use --codec dnxhr, or write .mov")
    if options.encoder == "nvenc" or options.encoder_params or options.codec != "hevc":
        Encoding(options, fields=shown.fields).check(shown.format, shown.frame_rate)
    timeline = load_timeline(options, info)
    tracks = plan_tracks(info, destination, options)
    for notice in tracks.notices:
        notify(notice)
    if options.counts_seconds and info.is_one_file:
        info = surveyed(info)
    period = chunk_period(options, info)
    if not period and options.chunk_seconds is None and (info.seconds_in_header or 0) > DEFAULT_CHUNK_SECONDS:
        text = "encoded as one chunk, which cannot resume, to keep the keyframes or rate of --encoder-params"
        notify(Notice(NoticeKind.INFO, text))
    needs = needs_of(converter, options, timeline)._replace(
        outline=True, spread=options.hdr10plus or options.dolby_vision
    )
    engine = converter.open(info.format, shown.format, notify, needs=needs, frames_expected=info.frames_expected)
    # Nothing tells one piped stream from another, so no chunk of an earlier run may match.
    source_stamp = secrets.token_hex() if info.pipe else stamp(source_files(info), with_status=False)
    digest = converter.digest
    return Plan(
        info,
        destination,
        options,
        shown,
        engine.kind,
        engine.label,
        needs,
        tracks,
        timeline,
        period,
        source_stamp,
        digest,
        software(),
    )


def needs_of(converter: Converter, options: Options, timeline: Timeline) -> Needs:
    """List what the engine must measure to convert a video. A report also needs cuts and flashing measured."""
    needs = converter.needs_for(timeline.gradings)._replace(round_trip=options.round_trip)
    return needs._replace(outline=True, source_grid=True, output_grid=True) if options.may_be_reported else needs


def chunk_period(options: Options, info: VideoInfo) -> Fraction:
    """Give the seconds between chunks, in whole frames or keyframe intervals, or 0 for a single chunk."""
    seconds = options.chunk_seconds
    if seconds is None:
        seconds = 0 if _WHOLE_STREAM.search(options.encoder_params.lower()) else DEFAULT_CHUNK_SECONDS
    step = keyframe_interval(options, info.frame_rate) or 1
    return (
        step * math.ceil(max(4, round(seconds * info.frame_rate)) / step) / info.frame_rate if seconds else Fraction(0)
    )


def _keeps_fields(options: Options, info: VideoInfo) -> bool:
    is_1080 = (info.format.width, info.format.height) == (1920, 1080)
    return bool(info.interlacing.kept) and options.codec in FIELD_CODECS and (options.codec != "dnxhr" or is_1080)


def check_fields(options: Options, info: VideoInfo) -> None:
    """Refuse a source whose frames comb, unless the output can keep its fields.

    Frames that are only flagged as interlaced can pass for progressive.
    """
    if info.interlacing.kept and info.interlacing.combs and not _keeps_fields(options, info):
        raise SettingError(
            f"{info.path} is interlaced, and only prores, ffv1, and dnxhr at 1920x1080 can keep it so; "
            "choose one with --codec, or pass --deinterlace on, frame or film"
        )


def presentation(options: Options, info: VideoInfo, notify: Notify) -> Presentation:
    """Choose the output's size and chroma format, which depend on the source and the codec."""
    codec = CODECS[options.codec]
    source = info.format
    # Beyond 4,096 a side HEVC needs level 5, whose blocks are at least 32 wide.
    least = (32, 32) if options.codec == "hevc" and max(source.width, source.height) > 4096 else codec.min_size
    width, height = (max(low, side + side % 2) for low, side in zip(least, (source.width, source.height), strict=True))
    if (width, height) != (source.width, source.height):
        text = f"padded {source.width}x{source.height} to {width}x{height}, which encoders accept"
        notify(Notice(NoticeKind.CHANGED, text))
    across, down = source.chroma_step
    kept = (1, 1) if across == 1 else (2, min(down, 2))  # The leanest of 4:4:4, 4:2:2 and 4:2:0 that loses none.
    output = output_video_format(width, height, options.output_transfer, codec.chroma_step or kept)
    has_alpha = info.has_alpha and info.reading.keeps_alpha
    fields = info.interlacing.kept if _keeps_fields(options, info) else None
    return Presentation(output, info.time_base, info.frame_rate, info.pixel_aspect, has_alpha, fields)


def software() -> dict[str, str]:
    return {"hdrtv": hdrtv.__version__, **encoder_versions()}


def source_files(info: VideoInfo) -> list[Path]:
    return [path for _, path in info.sequence] or ([info.path] if info.is_one_file else [])
