"""All that the chunks of one encoded video must have in common, settled before the first is converted."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import hdrtv
from hdrtv.conversion.job import Job
from hdrtv.errors import InputError, SettingError
from hdrtv.frames import hdr_video_format
from hdrtv.media.read.source import VideoInfo
from hdrtv.media.write.codecs import CODECS, Encoding, encoder_versions
from hdrtv.media.write.encode import Presentation
from hdrtv.media.write.tracks import TrackPlan, plan_tracks
from hdrtv.options import DEFAULT_CHUNK_SECONDS, Settings

_INCIDENTAL = ("overwrite", "device", "model", "look")  # The last two count by their content.
# Encoder parameters whose promise spans the whole stream. A new encoder in mid-stream would break it.
_WHOLE_STREAM = re.compile(r"(^|:)\s*(keyint|g|vbv[-_]\w+|hrd|b|bitrate|maxrate|bufsize|tbr|mbr|pass|zones|qpfile)\b")


@dataclass(frozen=True)
class Plan:
    info: VideoInfo
    destination: Path
    settings: Settings  # With the kind of engine that was opened, in place of `auto`.
    tracks: TrackPlan
    period: Fraction  # Seconds from one chunk to the next, or 0 for a single chunk.
    source_stamp: str
    content_stamp: str  # Of sizes and dates alone, on which all machines agree.
    model_digest: str
    software: dict[str, str]

    @cached_property
    def description(self) -> dict[str, Any]:
        """Everything that shapes a chunk."""
        settings = {key: value for key, value in asdict(self.settings).items() if key not in _INCIDENTAL}
        return {
            "path": self.info.path.name,
            "source": self.source_stamp,
            "model": self.model_digest,
            "settings": settings | {"drop": self.settings.dropped},
            "scan": self.info.scan.value,
            "period": self.period,
            "software": self.software,
        }

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.description, default=str).encode()).hexdigest()[:24]


def make_plan(job: Job, info: VideoInfo, destination: Path) -> Plan:
    """Refuses what cannot be done, and opens the job's engine."""
    settings, output = job.settings, presentation(job, info).format
    if destination.suffix.lower() not in (suffixes := CODECS[settings.codec].suffixes):
        raise SettingError(f"--codec {settings.codec} goes in {' or '.join(suffixes)}, not {destination}")
    if settings.encoder == "nvenc" or settings.encoder_params or settings.codec != "hevc":
        encoding(job).check(output)
    tracks = plan_tracks(info, destination, settings.codec, settings.dropped)
    for notice in tracks.notices:
        job.notify(notice)
    period = chunk_period(settings, info)
    if not period and settings.chunk_seconds is None and (info.seconds_in_header or 0) > DEFAULT_CHUNK_SECONDS:
        job.notify("encoded as one chunk, which cannot resume, to keep the keyframes or rate of --encoder-params")
    engine = job.prepare(info.format, output, info.frames_expected)
    fixed = replace(settings, engine=engine.name)
    stamps = stamp(source_files(info)), stamp(source_files(info), with_status=False)
    return Plan(info, destination, fixed, tracks, period, *stamps, job.model.digest, software())


def chunk_period(settings: Settings, info: VideoInfo) -> Fraction:
    seconds = settings.chunk_seconds
    if seconds is None:
        seconds = 0 if _WHOLE_STREAM.search(settings.encoder_params.lower()) else DEFAULT_CHUNK_SECONDS
    return max(4, round(seconds * info.frame_rate)) / info.frame_rate if seconds else Fraction(0)


def presentation(job: Job, info: VideoInfo) -> Presentation:
    codec, source = CODECS[job.settings.codec], info.format
    width, height = (max(codec.min_side, side + side % 2) for side in (source.width, source.height))
    if (width, height) != (source.width, source.height):
        job.notify(f"padded {source.width}x{source.height} to {width}x{height}, which encoders accept")
    across, down = source.chroma_step
    kept = (1, 1) if across == 1 else (2, min(down, 2))  # The leanest of 4:4:4, 4:2:2 and 4:2:0 that loses none.
    output = hdr_video_format(width, height, job.transfer, codec.chroma_step or kept)
    return Presentation(output, info.time_base, info.frame_rate, info.pixel_aspect)


def encoding(job: Job) -> Encoding:
    settings = job.settings
    return Encoding(
        codec=settings.codec,
        nvenc=settings.encoder == "nvenc",
        crf=settings.crf,
        preset=settings.preset,
        lossless=settings.lossless,
        parameters=settings.encoder_params,
        threads=job.threads,
        gpu=settings.gpu,
    )


def software() -> dict[str, str]:
    return {"hdrtv": hdrtv.__version__, **encoder_versions()}


def source_files(info: VideoInfo) -> list[Path]:
    return [path for _, path in info.sequence] or [info.path]


def stamp(paths: Iterable[Path], with_status: bool = True) -> str:
    """Changes whenever a file does. The time of the last status change catches edits that keep the size and date."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        digest.update(b"%d %d %d," % (status.st_size, status.st_mtime_ns, status.st_ctime_ns * with_status))
    return digest.hexdigest()[:24]
