"""What a conversion's report says of the job: its title, its output's checksum and tracks, and its settings."""

import hashlib
from pathlib import Path
from typing import Any

from hdrtv.engines.model import Model
from hdrtv.media.container import is_picture, open_input
from hdrtv.media.read.contents import read_contents
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.write.containers import CONTAINERS
from hdrtv.options import LONG_GOP_CODECS, FileOptions, Options, PictureOptions

_REPORTED_ELSEWHERE = ("model", "engine", "device", "decoder", "chunk_seconds", "title", "keep_chunks")
_ONLY_IF_CHANGED = (
    "deinterlace",
    "field_order",
    "midtones",
    "highlights",
    "saturation",
    "lossless",
    "salvage",
    "trust_source",
    "hdr10plus",
    "allow_hdr",
    "round_trip",
    "dolby_vision",
    "audio",
    "audio_downmix",
)


def title_of(options: Options, info: VideoInfo, source: str) -> str:
    if options.title or not info.is_one_file:
        return options.title or Path(source).name
    with open_input(info.path) as container:
        return next((text for name, text in container.metadata.items() if name.lower() == "title"), info.path.stem)


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tracks_of(path: Path) -> list[dict[str, str]]:
    """Describe the tracks of a finished video file. Y4M and pictures have none."""
    if path.suffix.lower() not in CONTAINERS:
        return []
    with open_input(path) as container:
        codings = read_contents(container).codings
        tracks = []
        for stream in container.streams:
            context: Any = stream.codec_context  # Its class is PyAV's, which only hdrtv.media may import.
            format = ""
            if context and stream.type == "video":
                format = f"{context.width}x{context.height}, {float(getattr(stream, 'guessed_rate', 0) or 0):.5g} fps"
            elif context and stream.type == "audio":
                format = f"{context.layout.name}, {context.sample_rate} Hz"
            tags = {name.lower(): text for name, text in stream.metadata.items()}
            described = {"kind": stream.type, "coding": codings.get(stream.index, ""), "format": format}
            tracks.append(described | {"language": tags.get("language", ""), "title": tags.get("title", "")})
    return tracks


def settings_that_applied(options: Options, model: Model, output: Path, engine: str) -> dict[str, object]:
    """Give the settings that a report lists, leaving out those that had no bearing on this output."""
    codec = options.codec if output.suffix.lower() in CONTAINERS else None
    applies = {
        "codec": codec,
        "crf": codec in LONG_GOP_CODECS and not (options.lossless or options.bitrate),
        "preset": codec in LONG_GOP_CODECS,
        "encoder": codec == "hevc",
        "drop": codec,
        "encoder_params": codec,
        "picture_format": not (codec or is_picture(output)),
        "look": model.expands or options.transfer == "sdr",
        "white": model.expands and not model.sets_own_levels,
        "strength": model.expands and (model.name != "direct" or model.look),
        "graphics": model.has_graphics_curve,
        "precision": model.network is not None and "cuda" in engine,
    }
    usual = dict(Options())
    return {
        name: value
        for name, value in (options.part(PictureOptions) | options.part(FileOptions)).items()
        if value not in (None, "") and name not in _REPORTED_ELSEWHERE and applies.get(name, True)
        if name not in _ONLY_IF_CHANGED or value != usual[name]
    }
