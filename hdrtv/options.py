"""The options of a conversion, checked once. This module loads nothing heavy, so the command line can show it."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from hdrtv.color.spec import SDR_TRANSFERS, Matrix, Primaries, Transfer
from hdrtv.errors import SettingError
from hdrtv.media.read.overrides import Reading

DEFAULT_CHUNK_SECONDS = 30.0
PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow", "placebo")
CHOICES: dict[str, Sequence[str]] = {
    "transfer": ("pq", "hlg"),
    "gamut": ("p3", "bt2020"),
    "codec": ("hevc", "av1", "prores", "prores4444", "ffv1"),
    "preset": PRESETS,
    "encoder": ("x265", "nvenc"),
    "picture_format": ("png", "tiff", "exr"),
    "source_matrix": [matrix for matrix in Matrix if matrix is not Matrix.RGB],
    "source_primaries": list(Primaries),
    "source_transfer": SDR_TRANSFERS,
    "source_range": ("limited", "full"),
    "deinterlace": ("auto", "on", "off"),
    "engine": ("auto", "tensorrt", "torch", "cpu"),
    "precision": ("fp16", "fp32"),
}
_RANGES = {
    "peak": (100, 10_000),
    "white": (10, 10_000),
    "strength": (0, 1),
    "crf": (0, 51),
    "chunk_seconds": (0, 86_400),
}
_DROPPABLE = re.compile(r"audio|subtitles|captions|[0-9]{1,4}")
_TIME = re.compile(r"(?:(?:([0-9]{1,3}):)?([0-9]{1,4}):)?([0-9]{1,7}(?:\.[0-9]*)?|\.[0-9]+)s?")


@dataclass(frozen=True)
class Settings:
    """docs/convert.md explains each. `peak` and `white` are in nits. None leaves the choice to the source."""

    model: str = "kunet-fast"
    look: str | None = None
    peak: float = 1000.0
    white: float = 203.0
    strength: float = 1.0
    transfer: str = "pq"
    gamut: str | None = None

    codec: str = "hevc"
    crf: float = 18.0
    preset: str = "medium"
    lossless: bool = False
    encoder: str = "x265"
    encoder_params: str = ""
    picture_format: str | None = None
    chunk_seconds: float | None = None
    drop: Sequence[str | int] | str = ()

    source_matrix: str | None = None
    source_primaries: str | None = None
    source_transfer: str | None = None
    source_range: str | None = None
    deinterlace: str = "auto"
    start: float | str | None = None
    duration: float | str | None = None
    fps: float | Fraction | str | None = None
    salvage: bool = False

    engine: str = "auto"
    device: str | None = None
    precision: str = "fp16"
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                if not low <= value <= high:
                    raise SettingError(f"--{name.replace('_', '-')} must be from {low} to {high}, not {value:g}")
                object.__setattr__(self, name, float(value))
        for name in ("model", "look"):
            object.__setattr__(self, name, getattr(self, name) and str(getattr(self, name)))
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                if str(value).lower() not in choices:
                    raise SettingError(f"--{name.replace('_', '-')} must be one of {', '.join(choices)}, not {value}")
                object.__setattr__(self, name, value.lower())
        if self.white > self.peak:
            raise SettingError(f"--white ({self.white:g} nits) cannot be above --peak ({self.peak:g} nits)")
        if self.device is not None and not re.fullmatch(r"cpu|cuda(:[0-9]{1,3})?", self.device):
            raise SettingError(f"--device must be cpu, cuda or cuda:N, not {self.device}")
        if self.device and self.engine == ("tensorrt" if self.device == "cpu" else "cpu"):
            raise SettingError(f"--engine {self.engine} cannot run on --device {self.device}")
        if self.encoder == "nvenc" and self.codec != "hevc":
            raise SettingError(f"--encoder nvenc writes HEVC, not --codec {self.codec}")
        if self.lossless and self.codec.startswith("prores"):
            raise SettingError("ProRes has no lossless mode; use --codec ffv1, or leave out --lossless")
        if wrong := [name for name in self.dropped if not _DROPPABLE.fullmatch(name)]:
            raise SettingError(f"--drop takes audio, subtitles, captions or a track's number, not {wrong[0]}")
        if self.reading.duration == 0:
            raise SettingError("--duration must be more than zero")

    @property
    def gpu(self) -> int | None:
        """The number in `device`, if it has one."""
        return int(self.device[5:]) if self.device and ":" in self.device else None

    @property
    def wants_gpu(self) -> bool:
        return "cpu" not in (self.engine, self.device) or self.encoder == "nvenc"

    @property
    def dropped(self) -> list[str]:
        given = self.drop if isinstance(self.drop, str) else ",".join(map(str, self.drop or ()))
        return given.lower().replace(",", " ").split()

    @property
    def reading(self) -> Reading:
        return Reading(
            matrix=Matrix(self.source_matrix) if self.source_matrix else None,
            primaries=Primaries(self.source_primaries) if self.source_primaries else None,
            transfer=Transfer(self.source_transfer) if self.source_transfer else None,
            full_range=self.source_range == "full" if self.source_range else None,
            deinterlace={"on": True, "off": False}.get(self.deinterlace),
            start=None if self.start is None else _seconds("start", self.start),
            duration=None if self.duration is None else _seconds("duration", self.duration),
            fps=None if self.fps is None else _frame_rate(self.fps),
            salvage=self.salvage,
        )


def settings_from_table(table: dict[str, Any], under: dict[str, Any]) -> dict[str, Any]:
    """Settings from a TOML file, checked together with those that they go over. Errors name the key."""
    values: dict[str, Any] = {
        key: value.isoformat() if isinstance(value, datetime.time) else value for key, value in table.items()
    }
    for key, value in values.items():
        if key in _RANGES:
            kinds, wanted = (int, float), "a number"
        elif isinstance(getattr(Settings, key), bool):
            kinds, wanted = (bool,), "true or false"  # type: ignore[assignment]
        else:
            more = {"drop": (list, int), "start": (int, float), "duration": (int, float), "fps": (int, float)}
            kinds, wanted = (str, *more.get(key, ())), "text"  # type: ignore[assignment]
        if type(value) not in kinds:
            raise SettingError(f"{key} must be {wanted}, not {value!r}")
        values[key] = [value] if key == "drop" and isinstance(value, int) else value
    try:
        Settings(**under | values)
    except SettingError as error:
        raise SettingError(re.sub(r"--([a-z-]+)", lambda found: found[1].replace("-", "_"), str(error))) from error
    return values


def _seconds(option: str, value: float | str) -> Fraction:
    found = _TIME.fullmatch(value.strip().replace(",", ".") if isinstance(value, str) else f"{float(value):f}")
    if not found:
        raise SettingError(f"--{option} takes seconds, MM:SS or HH:MM:SS, with decimals if need be, not {value}")
    return 3600 * int(found[1] or 0) + 60 * int(found[2] or 0) + Fraction(found[3])


def _frame_rate(value: float | Fraction | str) -> Fraction:
    text = str(value).strip().replace(",", ".")
    rate = Fraction(text) if re.fullmatch(r"[0-9]{1,7}(\.[0-9]{1,20}|/[1-9][0-9]{0,6})?", text) else Fraction(0)
    if not Fraction(1, 100) <= rate <= 1000:
        raise SettingError(f"--fps takes a rate from 0.01 to 1000, such as 25, 23.976 or 30000/1001, not {value}")
    # 23.976, 23.98 and 29.97 are how people write the NTSC rates.
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if round(rate) in (24, 30, 48, 60, 120) and abs(rate - ntsc) < 0.005 else rate.limit_denominator(1001)
