"""The codecs, their encoders and their options. No encoder writes HDR10 metadata: `mux` adds that for all."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
from av.codec.context import ThreadType

from hdrtv.errors import EngineError, SettingError
from hdrtv.frames import FrameFormat
from hdrtv.media.container import captured_log
from hdrtv.media.hevc_levels import LEVELS, by_preference, levels_for
from hdrtv.media.pixels import pixel_format
from hdrtv.media.read.positions import TOLERANCE
from hdrtv.media.tags import tag
from hdrtv.media.write.pace import Pace
from hdrtv.media.write.rates import Cap, cap_of_a_chunk, highest_rate
from hdrtv.options import MAX_BITRATE, Options, parse_bitrate
from hdrtv.threads import usable_cores


class Codec(NamedTuple):
    encoder: str
    chroma_step: tuple[int, int] | None  # None follows the source.
    slow: bool = False  # Whether encoding takes many times as long as decoding.
    min_size: tuple[int, int] = (16, 16)
    chunk_muxer: str = "mp4"


CODECS = {
    "hevc": Codec("libx265", (2, 2), slow=True),
    "av1": Codec("libsvtav1", (2, 2), slow=True, min_size=(64, 64)),
    "h264": Codec("libx264", (2, 2), slow=True),
    "prores": Codec("prores_ks", (2, 1), slow=True, chunk_muxer="mov"),
    "prores4444": Codec("prores_ks", (1, 1), slow=True, chunk_muxer="mov"),
    "dnxhr": Codec("dnxhd", (2, 1), min_size=(256, 120), chunk_muxer="mov"),
    "ffv1": Codec("ffv1", None),
}
FIELD_ORDERS = {"tff": 4, "bff": 5}  # FFmpeg's numbers.

# NVENC's and SVT-AV1's nearest to each of x265's presets.
_PRESETS = {
    "ultrafast": ("p1", 11),
    "superfast": ("p1", 10),
    "veryfast": ("p2", 9),
    "faster": ("p3", 8),
    "fast": ("p3", 7),
    "medium": ("p4", 6),
    "slow": ("p5", 5),
    "slower": ("p6", 4),
    "veryslow": ("p7", 2),
    "placebo": ("p7", 0),
}
_KEYFRAME_INTERVAL = 250  # Frames. This is x265's default.
_LIVE_KEYFRAME_SECONDS = 1
_NO_KEYFRAMES = 1 << 20  # An interval that no chunk reaches.
_HIGHEST_AVERAGE = {"hevc": MAX_BITRATE, "h264": MAX_BITRATE, "av1": 100_000_000}  # What the encoders accept.
_RATE_PARAMETERS = {"vbv-maxrate", "vbv-bufsize", "level-idc", "level", "tier", "qp", "lossless", "maxrate", "bufsize"}

# Parameters that would make the file's tags or metadata untrue, or its frames unfit for `mux`.
_RESERVED = re.compile(
    r"(no-)?(colou?r-?(prim.*|matrix|range|trc|space)|transfer.*|matrix-coefficients|range|chromaloc|chroma-sample-.*"
    r"|master(ing)?-display|max-cll|content-light|cll|hdr(10)?|enable-hdr|dhdr10.*|dolby.*|atc-sei|input-.*|output-depth"
    r"|fps.*|sar|interlaced?|[tb]ff|field|open-gop|temporal-layers|annexb|uhd-bd|video-signal-type-preset|pix-fmt|pixel-format)"
)


@cache
def encoder_versions() -> dict[str, str]:
    """Give the versions that must be the same for chunks to be joined. x265 puts its own in the stream's header."""
    context = av.CodecContext.create("libx265", "w")
    context.width = 64
    context.height = 64
    context.pix_fmt = "yuv420p10le"
    context.time_base = Fraction(1, 25)
    context.options = {"flags": "+global_header", "preset": "ultrafast", "x265-params": "log-level=none:pools=1"}
    context.open()
    x265 = re.search(rb"x265 \(build \d+\) - ([^:]+)", context.extradata or b"")
    libavcodec = ".".join(map(str, av.library_versions["libavcodec"]))
    return {"PyAV": av.__version__, "libavcodec": libavcodec, "x265": x265[1].decode() if x265 else "unknown"}


@contextmanager
def keeping_priority() -> Iterator[None]:
    """Open an encoder in this block. Under root, SVT-AV1 makes its threads and its caller's real-time, for good.

    They would starve every other program on the machine.
    """
    is_ordinary = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
    try:
        yield
    finally:
        if is_ordinary and os.sched_getscheduler(0) != os.SCHED_OTHER:
            for thread in Path("/proc/self/task").iterdir():
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))


def _nvenc_rate(options: Options, average: int | None, cap: Cap | None) -> dict[str, str]:
    """Give NVENC's rate control options.

    With `cq`, FFmpeg drops the buffer's size. So under the user's cap, the quality is set as a minimum quantiser.
    """
    mode = {"tune": "hq", "rc": "vbr"}
    quality = max(1, options.crf)
    if average:
        return mode | {"b": str(average)}
    if options.max_bitrate and cap:
        return mode | {"b": str(cap.bits_a_second), "qmin": str(round(quality))}
    return mode | {"b": "0", "cq": str(quality)}


def _nvenc_limits(cap: Cap, format: FrameFormat, frame_rate: Fraction, is_promised: bool) -> dict[str, str]:
    """Give NVENC's level, tier and rate cap.

    Left to itself, the driver picks a main-tier level, and caps the quality at that level's low bit rate.
    """
    levels = list(levels_for(format.width, format.height, frame_rate))
    choices = by_preference(levels) if is_promised else levels
    level = next((each for each in choices if each.bits_a_second >= cap.bits_a_second), LEVELS[-1])
    labels = {"level": f"{level.code / 30:g}", "tier": "high" if level.is_high_tier else "main"}
    return labels | {"maxrate": str(cap.bits_a_second), "bufsize": str(cap.buffer_bits)}


def _with_buffer(own: dict[str, str]) -> dict[str, str]:
    """Give `vbv-maxrate` a buffer size if it has none, since x265 ignores either half of a cap that comes alone."""
    if "vbv-bufsize" in own and not own.keys() & {"vbv-maxrate", "bitrate"}:
        raise SettingError("vbv-bufsize does nothing without vbv-maxrate in --encoder-params; or use --max-bitrate")
    return ({"vbv-bufsize": own["vbv-maxrate"]} if "vbv-maxrate" in own else {}) | own


def _keyframes_and_cap(interval: int | None, cap: Cap | None) -> dict[str, object]:
    """Give the parameters that x264 and x265 share."""
    listed: dict[str, object] = {"keyint": interval, "min-keyint": interval, "scenecut": 0} if interval else {}
    if cap:
        listed |= {"vbv-maxrate": cap.bits_a_second // 1000, "vbv-bufsize": cap.buffer_bits // 1000}
        listed |= {"vbv-init": cap.full_at_start}
    return listed


def siting_of(format: FrameFormat) -> str:
    """Give FFmpeg's name for where an output's chroma sits."""
    return "left" if format.chroma_origin[1] else "topleft"


def _parameter_string(parameters: Mapping[str, object]) -> str:
    return ":".join(f"{name}={value}" for name, value in parameters.items())


def keyframe_interval(options: Options, frame_rate: Fraction) -> int | None:
    seconds = options.keyframe_seconds or (_LIVE_KEYFRAME_SECONDS if options.is_live else None)
    return max(1, round(seconds * frame_rate)) if seconds else None


class Encoding:
    """The user's output options, in the terms of the encoder that they choose."""

    def __init__(
        self,
        options: Options,
        threads: int | None = None,
        shortest_chunk: float = 0,
        fields: str | None = None,
        pace: Pace | None = None,
    ) -> None:
        """`shortest_chunk` is in seconds, or 0 if there is one chunk. `fields` is the field order, if interlaced.

        `pace` is given if the frame rate is variable.
        """
        self._pace = pace
        self._chosen = options
        self._threads = threads or usable_cores()
        self._shortest_chunk = shortest_chunk
        self.codec = options.codec
        self.nvenc = options.encoder == "nvenc"
        self.parameters = options.encoder_params
        self.encoder = "hevc_nvenc" if self.nvenc else CODECS[self.codec].encoder
        self.fields = fields

    def options(self, format: FrameFormat, frame_rate: Fraction) -> dict[str, str]:
        chosen = self._chosen
        own = self._user_parameters()
        nvenc_preset, svt_preset = _PRESETS[chosen.preset]
        cap = self._cap(format, frame_rate)
        average = self._average(cap)
        interval = keyframe_interval(chosen, frame_rate)
        forced = {"forced-idr": "1"} if interval and self._pace else {}
        if interval and self._pace:  # Keyframes are forced by time. SVT-AV1 ignores that when it aims at a bit rate.
            is_counted = self.codec == "av1" and average
            interval = max(1, round(interval * self._pace.average)) if is_counted else _NO_KEYFRAMES
        interlaced = {"flags": "+ildct"} if self.fields else {}
        rate = {"b": str(average)} if average else {"crf": str(chosen.crf)}
        match self.encoder:
            case "libx265":
                listed: dict[str, object] = {"log-level": "none", "info": 0, "open-gop": 0, "pools": self._threads}
                listed |= {"lossless": 1} if chosen.lossless else {"hdr10-opt": 1} if format.color.is_hdr else {}
                listed |= {"high-tier": 0} if chosen.is_live else {}
                listed |= _keyframes_and_cap(interval, cap) | ({"const-vbv": 1} if cap else {})
                return (
                    {"preset": chosen.preset, "x265-params": _parameter_string(listed | _with_buffer(own))}
                    | rate
                    | forced
                )
            case "libx264":
                listed = {"stitchable": 1, **_keyframes_and_cap(interval, cap)}
                rate = {"qp": "0"} if chosen.lossless else rate
                return (
                    {"preset": chosen.preset, "x264-params": _parameter_string(listed | _with_buffer(own))}
                    | rate
                    | forced
                )
            case "libsvtav1":
                listed = {"keyint": interval, "scd": 0} if interval else {}
                # At 10 bits its lossless mode is exact on keyframes only, and hbd-mds=1, which mends that, crashes.
                listed |= {"lossless": 1, "keyint": 1} if chosen.lossless else {}
                listed |= {} if chosen.lossless or average else {"crf": max(1, round(chosen.crf))}
                rate = {"b": str(average)} if average else {}
                return {"preset": str(svt_preset), "svtav1-params": _parameter_string(listed | own)} | rate
            case "hevc_nvenc":
                rate = _nvenc_rate(chosen, average, cap)
                rate |= _nvenc_limits(cap, format, frame_rate, bool(chosen.max_bitrate)) if cap else {}
                gpu = "any" if chosen.gpu is None else str(chosen.gpu)
                fixed = {
                    "preset": nvenc_preset,
                    "profile": "main10",
                    "g": str(interval or _KEYFRAME_INTERVAL),
                    "gpu": gpu,
                }
                return fixed | forced | ({"tune": "lossless"} if chosen.lossless else rate) | own
            case "prores_ks":
                return {"profile": "4444" if self.codec == "prores4444" else "hq", "vendor": "apl0"} | interlaced | own
            case "dnxhd":  # DNxHR has no fields. Its forerunner has the same quality at 1080i, under this rate's name.
                return ({"b": "185M"} | interlaced if self.fields else {"profile": "dnxhr_hqx"}) | own
            case _:
                return {"level": "3", "g": "1", "slicecrc": "1"} | own

    def keyframe_slot(self, seconds: Fraction, frame_rate: Fraction) -> int | None:
        """Number the keyframe interval that a time lies in, or give None unless keyframes are forced by time.

        A frame is a keyframe if its number differs from that of the frame before.
        """
        interval = keyframe_interval(self._chosen, frame_rate)
        return (seconds - self._pace.origin + TOLERANCE) * frame_rate // interval if self._pace and interval else None

    def _average(self, cap: Cap | None) -> int | None:
        if not (average := parse_bitrate(self._chosen.bitrate or 0)):
            return None
        average = min(round(average / (self._pace.average if self._pace else 1)), _HIGHEST_AVERAGE[self.codec])
        return min(average, cap.bits_a_second // 1000 * 1000) if cap and self.codec != "av1" else average

    def _cap(self, format: FrameFormat, frame_rate: Fraction) -> Cap | None:
        own = _RATE_PARAMETERS & self._user_parameters().keys()
        if own and self._chosen.max_bitrate:
            raise SettingError(f"--max-bitrate cannot go with {min(own)} in --encoder-params")
        rate = None if own or self._chosen.lossless else highest_rate(self._chosen, format, frame_rate)
        speed = self._pace.highest if self._pace and self._chosen.max_bitrate else 1
        return cap_of_a_chunk(self._chosen, rate, frame_rate, self._shortest_chunk, speed) if rate else None

    def _user_parameters(self) -> dict[str, str]:
        pairs = [part.strip().partition("=") for part in self.parameters.split(":") if part.strip()]
        for name, _, _ in pairs:
            if _RESERVED.fullmatch(name.lower().replace("_", "-")):
                raise SettingError(f"--encoder-params cannot set {name}: hdrtv sets it, so that the file is true")
        spelt = (lambda name: name.replace("_", "-")) if self.encoder in ("libx265", "libx264") else str
        return {spelt(name): value if equals else "1" for name, equals, value in pairs}

    def configure(self, context: av.VideoCodecContext, format: FrameFormat, frame_rate: Fraction) -> None:
        """Set up a PyAV codec context for frames that are numbered from 0."""
        os.environ.setdefault("SVT_LOG", "0")  # SVT-AV1 writes to the terminal by itself.
        context.width = format.width
        context.height = format.height
        context.pix_fmt = "p010le" if self.nvenc else pixel_format(format)
        if self.codec == "h264" and not self._chosen.lossless:  # Few devices decode more than 8 bits of it.
            context.pix_fmt = "yuv420p"
        context.time_base = 1 / frame_rate
        context.framerate = frame_rate
        context.thread_type = ThreadType.AUTO
        context.options = self.options(format, frame_rate) | {"chroma_sample_location": siting_of(format)}
        tag(context, format.color)
        if self.fields:
            context.field_order = FIELD_ORDERS[self.fields]

    def check(self, format: FrameFormat, frame_rate: Fraction = Fraction(25)) -> None:
        """Raise unless the encoder really opens. FFmpeg lists NVENC with no GPU, and only logs a misspelt parameter."""
        if self.encoder not in av.codecs_available:
            raise EngineError(f"{self.encoder} needs a PyAV that was built with it, and this platform's was not")
        context = av.CodecContext.create(self.encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        self.configure(context, format, frame_rate)
        try:
            with captured_log() as log, keeping_priority():
                context.open()
        except (av.FFmpegError, ValueError) as error:
            if self.parameters and not self.nvenc:
                raise SettingError(f"{self.encoder} does not accept --encoder-params {self.parameters}") from error
            needs = "; it needs an NVIDIA driver and a GPU with an encoder, which H100 and A100 lack" * self.nvenc
            said = " ".join(" ".join(text for level, _, text in log if level <= av.logging.WARNING).split()) or error
            size = f"{format.width}x{format.height}"
            raise EngineError(f"{self.encoder} does not open for {size} (FFmpeg says: {said}){needs}") from error
        ignored = [
            *context.options,
            *(text.strip() for _, _, text in log if re.match("Unknown|Invalid|Error pars", text)),
        ]
        if ignored:
            raise SettingError(f"{self.encoder} does not accept all of --encoder-params: {ignored[0]}")
