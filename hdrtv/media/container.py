"""Opening files with PyAV safely: a name is never taken for a URL, and a file can never make FFmpeg open another."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, Protocol

import av
import av.logging
from av.codec.hwaccel import HWAccel
from av.container import InputContainer, OutputContainer

from hdrtv.errors import InputError
from hdrtv.media.syntax.heif import is_heif, is_heif_sequence

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".dpx", ".bmp", ".webp", ".heic", ".heif", ".hif", ".avif"}
)
VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".m2ts", ".mts", ".m2t", ".mpg", ".mpeg", ".m2v", ".vob", ".avi",
    ".mxf", ".flv", ".wmv", ".asf", ".ogv", ".dv", ".nut", ".ivf", ".y4m", ".3gp", ".h264", ".264", ".hevc", ".265",
})  # fmt: skip

# Playlists, which name other files, and text, which FFmpeg draws as video, are left out on purpose.
_VIDEO_FORMATS = "mov,matroska,mpegts,mpeg,avi,mxf,flv,asf,ogg,dv,nut,ivf,gif,apng,yuv4mpegpipe,h264,hevc,mpegvideo,m4v"

JOINABLE = ("mpegts", "mpeg")  # Recordings in these are joined by plain concatenation, and tracks may start anywhere.
INDEXED = ("mov", "matroska", "mxf")  # Seeking lands where it should only in these.
BARE_STREAMS = ("h264", "hevc", "mpegvideo", "m4v", "gif", "apng")  # These count time from the start, if at all.

# PyAV 18 raises on tags that are not UTF-8 unless told otherwise. Later versions have no such option.
TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


MAX_SIDE = 16384
MAX_PIXELS = 8192 * 8192
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS + 64 * MAX_SIDE), "err_detect": "crccheck"}  # Decoders pad their rows.

_LOG_LOCK = threading.Lock()


class _Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


@contextmanager
def captured_log() -> Iterator[list[tuple[int, str, str]]]:
    """Collect FFmpeg's log messages, for the few facts that it gives in no other way."""
    with _LOG_LOCK, av.logging.Capture(local=False) as log:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            yield log
        finally:
            _restore_log(level)


def _restore_log(level: int | None) -> None:
    """Silence FFmpeg again, unless the program had asked for its log.

    With a level of None, PyAV prints a traceback for each message that another thread has under way.
    """
    av.logging.set_level(level or av.logging.PANIC)
    if not level:
        av.logging.set_libav_level(av.logging.PANIC)
        av.logging.restore_default_callback()


def fraction(rational: Any) -> Fraction:
    """Convert PyAV's rational, which from version 19 is a type of its own."""
    return Fraction(rational.numerator, rational.denominator)


def family(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def video_codec(name: str, mode: Literal["r", "w"]) -> av.VideoCodecContext:
    """Create a decoder ("r") or an encoder ("w") that belongs to no stream, by FFmpeg's name for a video codec."""
    context = av.CodecContext.create(name, mode)
    assert isinstance(context, av.VideoCodecContext)
    return context


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def is_animated_png(path: Path) -> bool:
    """Tell whether a file is an APNG, which is read as a video. Its acTL chunk counts the frames."""
    if path.suffix.lower() == ".png" and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            file.seek(8)
            while (header := file.read(8))[4:].isalpha() and header[4:] != b"IDAT":
                if header[4:] == b"acTL":
                    return int.from_bytes(file.read(4)) > 1
                file.seek(int.from_bytes(header[:4]) + 4, 1)
    return False


def is_still(path: Path) -> bool:
    return is_heif(path) or (is_picture(path) and not (is_animated_png(path) or is_heif_sequence(path)))


def is_video(path: Path) -> bool:
    """Tell by its extension whether a file in a folder is a video. A file that the user names may have any."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def open_input(
    path: Path, demuxer_options: dict[str, str] | None = None, hwaccel: HWAccel | None = None, **decoder_options: str
) -> InputContainer:
    picture = is_still(path) and not is_heif(path)
    options = {"protocol_whitelist": "file"} | (demuxer_options or {})
    options |= {"pattern_type": "none"} if picture else {"format_whitelist": _VIDEO_FORMATS}
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a regular file")
        if size == 0:
            raise InputError(f"{path} is empty")
        return av.open(
            f"file:{path}",
            "r",
            "image2" if picture else None,
            DECODER_OPTIONS | decoder_options,
            options,
            hwaccel=hwaccel,
            **TAG_OPTIONS,
        )
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path} is not a video or picture that hdrtv can read, or it is incomplete") from error


@contextmanager
def open_output(
    target: Path | _Writable, format: str, options: dict[str, str] | None = None
) -> Iterator[OutputContainer]:
    """Open a container that writes to a path or a file object. FFmpeg's errors are raised as OSError."""
    container = av.open(f"file:{target}" if isinstance(target, Path) else target, "w", format, options)
    try:
        yield container
        container.close()
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error
    finally:
        with suppress(av.FFmpegError):  # After a failure, closing may fail too, and would hide the cause.
            container.close()
