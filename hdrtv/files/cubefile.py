"""Reading .cube LUTs, in Adobe's form and in Resolve's."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdrtv.errors import InputError

MAX_BYTES = 256 << 20
MAX_SIDE = 129
MAX_POINTS = 65536
_KEYWORD = re.compile(rb"(?!nan|inf)[a-z]", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class CubeFile:
    """The content of a .cube file.

    A colour goes through `curves` (N, 3), and then through `table` (side, side, side, 3), by red, green and blue.
    Either may be None. Each domain has the lowest and the highest input, as (2, 3).
    """

    title: str
    comments: str  # Those above its numbers.
    curves: np.ndarray | None
    curves_domain: np.ndarray
    table: np.ndarray | None
    table_domain: np.ndarray
    is_legal: tuple[bool, bool]  # Whether Resolve marked its input and its output as in video range.


def read_cube_file(path: Path) -> CubeFile:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a LUT")
        lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()  # Comments come in any encoding.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    keywords: dict[str, list[bytes]] = {}
    rows: dict[int, bytes] = {}
    for number, whole in enumerate(lines, 1):
        if _KEYWORD.match(line := whole.partition(b"#")[0].strip()):
            name, *values = line.split()
            keywords[name.upper().decode("latin-1")] = values
        elif line:
            rows[number] = line
    if not keywords.keys() & {"LUT_1D_SIZE", "LUT_3D_SIZE"}:
        raise InputError(f"{path} is not a .cube LUT in UTF-8: it has no line LUT_3D_SIZE or LUT_1D_SIZE")
    points = _size(path, keywords, "LUT_1D_SIZE", MAX_POINTS)
    side = _size(path, keywords, "LUT_3D_SIZE", MAX_SIDE)
    colours = _numbers(path, rows)
    if len(colours) != points + side**3:
        raise InputError(f"{path} has {len(colours):,} rows of numbers, but its size calls for {points + side**3:,}")
    return CubeFile(
        title=b" ".join(keywords.get("TITLE", ())).strip(b'"').decode(errors="replace"),
        comments=b" ".join(line.partition(b"#")[2] for line in lines[: min(rows) - 1]).decode("latin-1"),
        curves=colours[:points] if points else None,
        curves_domain=_domain(path, keywords, "LUT_1D_INPUT_RANGE", True),
        table=colours[points:].reshape(side, side, side, 3).transpose(2, 1, 0, 3).copy() if side else None,
        table_domain=_domain(path, keywords, "LUT_3D_INPUT_RANGE", not points),
        is_legal=("LUT_IN_VIDEO_RANGE" in keywords, "LUT_OUT_VIDEO_RANGE" in keywords),
    )


def _size(path: Path, keywords: dict[str, list[bytes]], name: str, most: int) -> int:
    if name not in keywords:
        return 0
    text = b" ".join(keywords[name])
    if not (re.fullmatch(rb"\d{1,9}", text) and 2 <= int(text) <= most):
        raise InputError(f"{path}: {name} must be from 2 to {most:,}, not {text[:20].decode('latin-1')!r}")
    return int(text)


def _finite_numbers(words: list[bytes], count: int) -> list[float] | None:
    try:
        numbers = list(map(float, words))
    except ValueError:
        return None
    return numbers if len(numbers) == count and sum(map(abs, numbers)) < 1e30 else None


def _numbers(path: Path, rows: dict[int, bytes]) -> np.ndarray:
    colours = np.empty((len(rows), 3))
    for index, (number, row) in enumerate(rows.items()):
        if (colour := _finite_numbers(row.split(), 3)) is None:
            shown = row[:60].decode("latin-1")
            raise InputError(
                f"{path}, line {number}: {shown!r} is not three numbers, with decimal points, between spaces"
            )
        colours[index] = colour
    return colours


def _domain(path: Path, keywords: dict[str, list[bytes]], resolve_keyword: str, comes_first: bool) -> np.ndarray:
    """Read the input range (2, 3) of the curves or of the table.

    Adobe's DOMAIN_MIN and DOMAIN_MAX describe the input of the whole LUT, so they apply to the part that `comes_first`.
    """
    domain = np.array([[0.0] * 3, [1.0] * 3])
    named = {"DOMAIN_MIN": (0, 3), "DOMAIN_MAX": (1, 3)} if comes_first else {}
    for name, (row, count) in (named | {resolve_keyword: (-1, 2)}).items():
        if name in keywords:
            if (numbers := _finite_numbers(keywords[name], count)) is None:
                raise InputError(f"{path}: {name} must have {count} numbers")
            domain[slice(None) if row < 0 else row] = np.c_[numbers] if row < 0 else numbers
    if (domain[1] <= domain[0]).any():
        raise InputError(f"{path}: its domain must end above its start")
    return domain
