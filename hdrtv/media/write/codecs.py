"""The codecs, their encoders and their options. No encoder writes HDR10 metadata: `mux` adds that for all."""

import os
import re
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import av
import av.logging

from hdrtv.errors import EngineError, SettingError
from hdrtv.frames import FrameFormat
from hdrtv.media.container import captured_log
from hdrtv.media.pixels import pixel_format
from hdrtv.media.tags import tag
from hdrtv.options import Options
from hdrtv.threads import usable_cores


class Codec(NamedTuple):
    encoder: str
    suffixes: tuple[str, ...]
    chroma_step: tuple[int, int] | None  # None follows the source.
    slow: bool = False  # Whether encoding takes many times as long as decoding.
    min_side: int = 16


CODECS = {
    "hevc": Codec("libx265", (".mkv", ".mp4", ".mov"), (2, 2), slow=True),
    "av1": Codec("libsvtav1", (".mkv", ".mp4"), (2, 2), slow=True, min_side=64),
    "prores": Codec("prores_ks", (".mov",), (2, 1), slow=True),
    "prores4444": Codec("prores_ks", (".mov",), (1, 1), slow=True),
    "ffv1": Codec("ffv1", (".mkv",), None),
}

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
# HEVC's high tier (ITU-T H.265, annex A): a level's luma samples in a frame and in a second, and its Mbit/s.
_HEVC_LEVELS = {
    "4.1": (2_228_224, 133_693_440, 50),
    "5.1": (8_912_896, 534_773_760, 160),
    "5.2": (8_912_896, 1_069_547_520, 240),
    "6.1": (35_651_584, 2_139_095_040, 480),
    "6.2": (35_651_584, 4_278_190_080, 800),
}
_KEYFRAME_INTERVAL = "250"  # x265's own.

# Parameters that would make the file's tags or metadata untrue, or its frames unfit for `mux`.
_RESERVED = re.compile(
    r"(no-)?(colou?r-?(prim.*|matrix|range|trc|space)|transfer.*|matrix-coefficients|range|chromaloc|chroma-sample-.*"
    r"|master(ing)?-display|max-cll|content-light|cll|hdr(10)?|enable-hdr|dhdr10.*|dolby.*|atc-sei|input-.*|output-depth"
    r"|fps.*|sar|interlace|field|open-gop|temporal-layers|annexb|uhd-bd|video-signal-type-preset|pix-fmt|pixel-format)"
)


@cache
def encoder_versions() -> dict[str, str]:
    """Give the versions that must be the same for chunks to be joined. x265 puts its own in the stream's header."""
    context: Any = av.CodecContext.create("libx265", "w")
    context.width, context.height, context.pix_fmt, context.time_base = 64, 64, "yuv420p10le", Fraction(1, 25)
    context.options = {"flags": "+global_header", "preset": "ultrafast", "x265-params": "log-level=none:pools=1"}
    context.open()
    x265 = re.search(rb"x265 \(build \d+\) - ([^:]+)", context.extradata or b"")
    libavcodec = ".".join(map(str, av.library_versions["libavcodec"]))
    return {"PyAV": av.__version__, "libavcodec": libavcodec, "x265": x265[1].decode() if x265 else "unknown"}


def _nvenc_level(format: FrameFormat, frame_rate: Fraction) -> dict[str, str]:
    """Left to itself, the driver picks a main-tier level, and caps the quality at that level's low bit rate."""
    samples, longest = format.width * format.height, max(format.width, format.height)
    for level, (in_a_frame, in_a_second, megabits) in _HEVC_LEVELS.items():
        if max(samples, longest**2 / 8) <= in_a_frame and samples * frame_rate <= in_a_second:
            return {"level": level, "tier": "high", "maxrate": str(megabits * 10**6)}
    return {}


class Encoding:
    """The user's output options, in the terms of the encoder that they choose."""

    def __init__(self, options: Options, threads: int | None = None) -> None:
        self._chosen, self._threads = options, threads or usable_cores()
        self.codec, self.nvenc, self.parameters = options.codec, options.encoder == "nvenc", options.encoder_params
        self.encoder = "hevc_nvenc" if self.nvenc else CODECS[self.codec].encoder

    def options(self, format: FrameFormat, frame_rate: Fraction) -> dict[str, str]:
        chosen, own = self._chosen, self._own_parameters()
        listed = "".join(f":{name}={value}" for name, value in own.items())
        nvenc_preset, svt_preset = _PRESETS[chosen.preset]
        match self.encoder:
            case "libx265":
                quality = "lossless=1" if chosen.lossless else "hdr10-opt=1"
                fixed = f"log-level=none:info=0:open-gop=0:pools={self._threads}:{quality}"
                return {"preset": chosen.preset, "crf": str(chosen.crf), "x265-params": fixed + listed}
            case "libsvtav1":
                # At 10 bits its lossless mode is exact on keyframes only, and hbd-mds=1, which mends that, crashes.
                quality = "lossless=1:keyint=1" if chosen.lossless else f"crf={max(1, round(chosen.crf))}"
                return {"preset": str(svt_preset), "svtav1-params": quality + listed}
            case "hevc_nvenc":
                level = {} if own.keys() & {"level", "tier", "maxrate"} else _nvenc_level(format, frame_rate)
                lossy = {"tune": "hq", "rc": "vbr", "cq": str(max(1, chosen.crf)), "b": "0"} | level
                rate = {"tune": "lossless"} if chosen.lossless else lossy
                gpu = "any" if chosen.gpu is None else str(chosen.gpu)
                return {"preset": nvenc_preset, "profile": "main10", "g": _KEYFRAME_INTERVAL, "gpu": gpu} | rate | own
            case "prores_ks":
                return {"profile": "4444" if self.codec == "prores4444" else "hq", "vendor": "apl0"} | own
            case _:
                return {"level": "3", "g": "1", "slicecrc": "1"} | own

    def _own_parameters(self) -> dict[str, str]:
        pairs = [part.strip().partition("=") for part in self.parameters.split(":") if part.strip()]
        for name, _, _ in pairs:
            if _RESERVED.fullmatch(name.lower().replace("_", "-")):
                raise SettingError(f"--encoder-params cannot set {name}: hdrtv sets it, so that the file is true")
        return {name: value if equals else "1" for name, equals, value in pairs}

    def configure(self, context: Any, format: FrameFormat, frame_rate: Fraction) -> None:
        """Set up a PyAV codec context for frames that are numbered from 0."""
        os.environ.setdefault("SVT_LOG", "0")  # SVT-AV1 writes to the terminal by itself.
        context.width, context.height = format.width, format.height
        context.pix_fmt = "p010le" if self.nvenc else pixel_format(format)
        context.time_base, context.framerate = 1 / frame_rate, frame_rate
        context.thread_type = "AUTO"
        context.options = self.options(format, frame_rate) | {"chroma_sample_location": "topleft"}
        tag(context, format.color)

    def check(self, format: FrameFormat, frame_rate: Fraction = Fraction(25)) -> None:
        """Raise unless the encoder really opens. FFmpeg lists NVENC with no GPU, and only logs a misspelt parameter."""
        if self.encoder not in av.codecs_available:
            raise EngineError(f"{self.encoder} needs a PyAV that was built with it, and this platform's was not")
        context: Any = av.CodecContext.create(self.encoder, "w")
        self.configure(context, format, frame_rate)
        try:
            with captured_log() as log:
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
