"""What each output container holds."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

CAPTION_CODECS = ("hevc", "h264")  # They carry captions inside the video.
_QUICKTIME = {"movie_timescale": "90000"}
_BROADCAST_RATES = tuple(Fraction(1000 * whole, ticks) for whole in (24, 30, 48, 60) for ticks in (1000, 1001))
_IN_TRANSPORT_STREAMS = ("aac", "aac_latm", "ac3", "eac3", "mp2", "mp3", "opus", "dts", "s302m", "dvb_subtitle")


class Container(NamedTuple):
    muxer: str
    codecs: tuple[str, ...]
    options: dict[str, str]
    copies: tuple[str, ...] | None = None  # The codings of the tracks that it takes as they are. None asks FFmpeg.
    studio_sound: bool = False  # Its PCM is 24 bits at 48 kHz, in tracks of a shape of its own.
    sound_codecs: tuple[str, ...] = ("aac", "ac3", "eac3", "opus", "pcm")  # What --audio can choose.
    has_dolby_vision: bool = False
    has_text: bool = True  # Whether it holds text subtitles, chapters and the like.
    has_timecode: bool = True
    has_ancillary_data: bool = False  # If so, captions go there, whatever the codec.
    only_progressive: tuple[str, ...] = ()  # Codecs that FFmpeg labels progressive here, whatever they hold.
    rates: tuple[Fraction, ...] = ()  # If it has any, its frames come evenly at one of them.

    def holds_captions(self, codec: str) -> bool:
        return codec in CAPTION_CODECS or self.has_ancillary_data


CONTAINERS = {
    ".mkv": Container("matroska", ("hevc", "av1", "h264", "ffv1"), {}, has_dolby_vision=True),
    ".mp4": Container("mp4", ("hevc", "av1", "h264"), _QUICKTIME, has_dolby_vision=True),
    ".mov": Container(
        "mov",
        ("hevc", "h264", "prores", "prores4444", "dnxhr"),
        _QUICKTIME,
        sound_codecs=("aac", "ac3", "eac3", "pcm"),
        has_dolby_vision=True,
    ),
    ".mxf": Container(
        "mxf",
        ("dnxhr", "prores", "prores4444"),
        {},
        copies=(),
        sound_codecs=("pcm",),
        studio_sound=True,
        has_text=False,
        has_ancillary_data=True,
        only_progressive=("prores", "prores4444"),
        rates=(Fraction(25), Fraction(50), *_BROADCAST_RATES),
    ),
    ".ts": Container(
        "mpegts",
        ("hevc", "h264"),
        {"max_delay": "700000", "pes_payload_size": "0", "pcr_period": "1"},
        copies=_IN_TRANSPORT_STREAMS,
        studio_sound=True,
        has_text=False,
        has_timecode=False,
    ),
}


def container_of(path: Path) -> Container:
    return CONTAINERS[path.suffix.lower()]


def suffixes_for(codec: str) -> list[str]:
    return [suffix for suffix, container in CONTAINERS.items() if codec in container.codecs]
