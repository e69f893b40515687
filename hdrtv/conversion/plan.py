"""The plan of an encoded video: all that its chunks must have in common, settled before the first is converted."""

import hashlib
import json
import re
import secrets
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import hdrtv
from hdrtv.color.spec import Transfer
from hdrtv.converter import Converter
from hdrtv.errors import SettingError
from hdrtv.files.stamps import stamp
from hdrtv.frames import hdr_video_format
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.write.codecs import CODECS, Encoding, encoder_versions
from hdrtv.media.write.encode import Presentation
from hdrtv.media.write.tracks import TrackPlan, plan_tracks
from hdrtv.notices import Notice, NoticeKind, Notify
from hdrtv.options import DEFAULT_CHUNK_SECONDS, FileOptions, Options
from hdrtv.trims.timeline import Timeline, load_timeline

# The model and the look count by their content, and each chunk has a digest of its own trims.
_INCIDENTAL = ("device", "model", "look", "trims", "title", "keep_chunks")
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
    tracks: TrackPlan
    timeline: Timeline
    period: Fraction  # Seconds from one chunk to the next, or 0 for a single chunk.
    source_stamp: str  # Of sizes and dates alone, on which all machines agree.
    model_digest: str
    software: dict[str, str]

    @cached_property
    def description(self) -> dict[str, Any]:
        """Everything that affects a chunk's content. A stored chunk is reused only if all of it is unchanged."""
        settings = {key: value for key, value in self.options.part(FileOptions).items() if key not in _INCIDENTAL}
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
    shown = replace(shown, format=replace(shown.format, p010=options.encoder == "nvenc"))
    if destination.suffix.lower() not in (suffixes := CODECS[options.codec].suffixes):
        raise SettingError(f"--codec {options.codec} goes in {' or '.join(suffixes)}, not {destination}")
    if options.encoder == "nvenc" or options.encoder_params or options.codec != "hevc":
        Encoding(options).check(shown.format, shown.frame_rate)
    timeline = load_timeline(options, info)
    tracks = plan_tracks(info, destination, options.codec, options.dropped)
    for notice in tracks.notices:
        notify(notice)
    period = chunk_period(options, info)
    if not period and options.chunk_seconds is None and (info.seconds_in_header or 0) > DEFAULT_CHUNK_SECONDS:
        text = "encoded as one chunk, which cannot resume, to keep the keyframes or rate of --encoder-params"
        notify(Notice(NoticeKind.INFO, text))
    engine = converter.open(info.format, shown.format, notify, frames_expected=info.frames_expected)
    # Nothing tells one piped stream from another, so no chunk of an earlier run may match.
    dated = secrets.token_hex() if info.pipe else stamp(source_files(info), with_status=False)
    digest = converter.model.digest
    return Plan(
        info,
        destination,
        options,
        shown,
        engine.kind,
        engine.label,
        tracks,
        timeline,
        period,
        dated,
        digest,
        software(),
    )


def chunk_period(options: Options, info: VideoInfo) -> Fraction:
    seconds = options.chunk_seconds
    if seconds is None:
        seconds = 0 if _WHOLE_STREAM.search(options.encoder_params.lower()) else DEFAULT_CHUNK_SECONDS
    return max(4, round(seconds * info.frame_rate)) / info.frame_rate if seconds else Fraction(0)


def presentation(options: Options, info: VideoInfo, notify: Notify) -> Presentation:
    """Choose the output's size and chroma format, which depend on the source and the codec."""
    codec, source = CODECS[options.codec], info.format
    # Beyond 4,096 a side HEVC needs level 5, whose blocks are at least 32 wide.
    least = max(codec.min_side, 32 if options.codec == "hevc" and max(source.width, source.height) > 4096 else 0)
    width, height = (max(least, side + side % 2) for side in (source.width, source.height))
    if (width, height) != (source.width, source.height):
        text = f"padded {source.width}x{source.height} to {width}x{height}, which encoders accept"
        notify(Notice(NoticeKind.CHANGED, text))
    across, down = source.chroma_step
    kept = (1, 1) if across == 1 else (2, min(down, 2))  # The leanest of 4:4:4, 4:2:2 and 4:2:0 that loses none.
    output = hdr_video_format(width, height, Transfer(options.transfer), codec.chroma_step or kept)
    return Presentation(
        output, info.time_base, info.frame_rate, info.pixel_aspect, info.has_alpha and info.reading.keeps_alpha
    )


def software() -> dict[str, str]:
    return {"hdrtv": hdrtv.__version__, **encoder_versions()}


def source_files(info: VideoInfo) -> list[Path]:
    return [path for _, path in info.sequence] or [info.path] * info.is_one_file
