"""Bit rates that hold over a whole stream, though each of its chunks has an encoder of its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from hdrtv.errors import OutputError
from hdrtv.frames import FrameFormat
from hdrtv.media.hevc_levels import (
    UNLIMITED,
    USUAL_LEVEL,
    busiest_rate,
    by_preference,
    first_level_without_underflow,
    first_underflow,
    levels_for,
)
from hdrtv.media.syntax import dolby, hevc
from hdrtv.options import MAX_BITRATE, Options, parse_bitrate

_LEVEL_FOR_HD = 123  # 4.1.
_H264_HD_RATE = 62_500_000  # The limits of the High profile at levels 4.1 and 5.1.
_H264_UHD_RATE = 300_000_000
_BUFFER_SECONDS = 0.6
_FULL_AT_START = 0.65
_ADDED_BITS = 1500  # What `mux` may add to a frame: captions, HDR10+ and the like.
_RPU_BITS = {"pq": 1400, "hlg": 3200}
# With these the encoder may use tools that a lower level forbids, or the user has chosen the level.
_KEEPS_LEVEL = re.compile(r"level|tier|ref|slices|hrd")


@dataclass(frozen=True)
class Cap:
    bits_a_second: int
    buffer_bits: int
    full_at_start: float


def _has_small_blocks(options: Options, format: FrameFormat) -> bool:
    """Tell whether the encoder's blocks may be under 32 pixels wide, which HEVC forbids from level 5 on."""
    return min(format.width, format.height) < 32 or "ctu" in options.encoder_params


def highest_rate(options: Options, format: FrameFormat, frame_rate: Fraction) -> int | None:
    """Give the cap in bits a second: the user's, or else that of the high tier of a usual level."""
    if options.max_bitrate is not None:
        return parse_bitrate(options.max_bitrate)
    if options.codec == "h264":  # x264 then chooses a level that allows it.
        usual = _H264_HD_RATE if format.width * format.height <= 2048 * 1088 else _H264_UHD_RATE
        return max(usual, 2 * (parse_bitrate(options.bitrate or 0) or 0))
    # NVENC's streams keep at least the level that it was given.
    least = _LEVEL_FOR_HD if _has_small_blocks(options, format) or options.encoder == "nvenc" else USUAL_LEVEL
    levels = (each for each in levels_for(format.width, format.height, frame_rate, least) if each.is_high_tier)
    if options.is_live:  # Its level cannot be lowered afterwards, and broadcast receivers have only the Main tier.
        levels = (each for each in levels_for(format.width, format.height, frame_rate, _LEVEL_FOR_HD))
    limits = [level.bits_a_second for level in islice(levels, 1)]
    if options.dolby_vision:
        dolby_levels = islice(dolby.levels_for(format.width, format.height, frame_rate), 1)
        limits += [level.bits_a_second(is_high_tier=True) for level in dolby_levels]
    return max(min(limits), 2 * (parse_bitrate(options.bitrate or 0) or 0)) if limits else None


def cap_of_a_chunk(options: Options, rate: int, frame_rate: Fraction, shortest_chunk: float, speed: float = 1) -> Cap:
    """Give the cap that each chunk's encoder must keep to, for the stream to keep to `rate` with a 1 s buffer.

    An encoder starts with bits in its buffer that the one before may have spent. So it runs slowly enough to pay them
    back within its chunk, and its buffer leaves room for one such loan. `shortest_chunk` is 0 if there is only one.
    Frames come at up to `speed` times the `frame_rate` that the encoder reckons with.
    """
    added = _ADDED_BITS + (_RPU_BITS[options.transfer] if options.dolby_vision else 0)
    rate -= min(rate // 2, round(added * frame_rate * speed))
    if not shortest_chunk:
        return Cap(min(round(rate / speed), MAX_BITRATE), rate, 0.9)
    buffer = rate * min(_BUFFER_SECONDS, shortest_chunk / 2)
    repaying = rate - _FULL_AT_START * buffer / shortest_chunk
    return Cap(min(round(repaying / speed), MAX_BITRATE), round(buffer), _FULL_AT_START)


def check_cap(options: Options, sizes: Sequence[int], seconds: Sequence[float]) -> None:
    """Raise if the packets break `--max-bitrate`."""
    cap = parse_bitrate(options.max_bitrate or 0)
    if cap and (late := first_underflow(sizes, seconds, cap, cap)) is not None:
        raise OutputError(
            f"the picture breaks --max-bitrate {options.max_bitrate} at {seconds[late] - seconds[0]:.1f} s; raise it"
        )


def with_true_level(
    hvcc: bytes,
    options: Options,
    format: FrameFormat,
    rate: Fraction,
    sizes: Sequence[int],
    seconds: Sequence[float],
    dolby_level: dolby.Level | None,
) -> bytes:
    """Label `hvcc` with the most widely played level that the packets keep to.

    With Dolby Vision they must also keep to its level's rate for that tier.
    """
    code, is_high = hevc.declared_level(hvcc) or (0, False)
    levels = list(levels_for(format.width, format.height, busiest_rate(seconds, rate)))
    if code == UNLIMITED or _KEEPS_LEVEL.search(options.encoder_params.lower()):
        levels = [each for each in levels if each[:2] >= (code, is_high)]
    else:
        least = code if options.encoder == "nvenc" else 0
        most = _LEVEL_FOR_HD if _has_small_blocks(options, format) else USUAL_LEVEL
        levels = by_preference([each for each in levels if each.code >= least], most)
    if dolby_level:
        main_rate = dolby_level.bits_a_second(is_high_tier=False)
        if first_underflow(sizes, seconds, main_rate, main_rate) is not None:
            levels = [each for each in levels if each.is_high_tier]
    level = first_level_without_underflow(levels, sizes, seconds)
    return hevc.with_level(hvcc, *(level[:2] if level else (UNLIMITED, True)))
