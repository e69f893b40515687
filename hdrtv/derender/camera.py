"""A calibrated camera: the local GP, baked into a table, with the baseline beside it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hdrtv.color.lut import grid, pulled_toward
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import ZERO, tetrahedron
from hdrtv.derender.baseline import Baseline, fit_baseline
from hdrtv.derender.estimate import ColorEstimate
from hdrtv.derender.pairs import Pairs, gp_inputs
from hdrtv.files.archive import reading_archive, write_archive

FORMAT = "hdrtv-camera"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 64 << 20
CODE_NOISE = 12**-0.5 / 255  # Pairs are averages, but a pixel is rounded.
MAX_ANCHORS = 10_000

# The codes at a table's nodes. They lie closer at the ends, where tone curves bend most.
AXIS = np.array([
    0, 2, 5, 9, 14, 20, 27, 35, 44, 54, 65, 77, 89, 101, 113, 125, 137, 149, 161, 173, 184, 195, 205, 214, 222, 229,
    235, 240, 244, 247.5, 250, 252, 253.5, 255,
]) / 255  # fmt: skip
_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Camera:
    """A table from a camera's codes to linear scene colour and its uncertainty.

    `table` is float32 (side, side, side, 6) at the codes in `axis`: the mean's signed root, and the deviation.
    """

    axis: np.ndarray
    table: np.ndarray
    baseline: Baseline
    facts: Mapping[str, object]

    def derender(self, codes: np.ndarray, threads: int = 1) -> ColorEstimate:
        """Convert colours (..., 3), as uint8, uint16 or floats in 0..1, to linear camera RGB in float32."""
        if codes.dtype not in (np.uint8, np.uint16):
            codes = (codes.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
        levels = np.linspace(0, 1, np.iinfo(codes.dtype).max + 1)
        places = np.interp(levels, self.axis, np.arange(len(self.axis))).astype(np.float32)
        flat = np.require(codes.reshape(-1, 3), requirements=("C", "W"))
        mean, variance = np.empty((2, len(flat), 3), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _ROWS_AT_ONCE)
            _look_up(flat[part], places, self.table, mean[part], variance[part])

        with ThreadPoolExecutor(threads, "hdrtv-derender") as pool:
            list(pool.map(fill, range(0, len(flat), _ROWS_AT_ONCE)))
        return ColorEstimate(mean.reshape(codes.shape), variance.reshape(codes.shape))

    def write(self, file: BinaryIO) -> None:
        arrays = {"axis": self.axis, "table": self.table, **vars(self.baseline)}
        write_archive(file, FORMAT, FORMAT_VERSION, {"facts": self.facts}, arrays)


def calibrated(pairs: Pairs, facts: Mapping[str, object], threads: int = 1) -> Camera:
    from hdrtv.derender.local_gp import LocalGp  # SciPy is slow to load, and using a camera does not need it.

    gp = LocalGp(gp_inputs(pairs.codes), pairs.raw, threads)
    anchors = pairs.codes[:: -(-len(pairs.codes) // MAX_ANCHORS)]
    mean, variance = gp.predict(gp_inputs(grid(AXIS)))
    # Real colours often lie on a thin sheet. The nodes beside it are extrapolated, and must not spoil what is on it.
    places = np.interp(anchors, AXIS, np.linspace(0, 1, len(AXIS)))
    roots = pulled_toward(_signed_root(mean), variance, places, _signed_root(gp.predict(gp_inputs(anchors)).mean))
    return from_nodes(ColorEstimate(roots * np.abs(roots), variance), fit_baseline(pairs.codes, pairs.raw), facts)


def _signed_root(linear: np.ndarray) -> np.ndarray:
    """Take the square root, keeping the sign. That is nearly a straight line in the codes, so it interpolates well."""
    return np.sign(linear) * np.sqrt(np.abs(linear))


def from_nodes(estimate: ColorEstimate, baseline: Baseline, facts: Mapping[str, object]) -> Camera:
    """Build a camera from an estimate for each colour of `grid(AXIS)`."""
    mean, variance = (each.reshape(*[len(AXIS)] * 3, 3) for each in estimate)
    variance = variance + CODE_NOISE**2 * sum(np.gradient(mean, AXIS, axis=axis) ** 2 for axis in range(3))
    table = np.concatenate([_signed_root(mean), np.sqrt(variance)], -1)
    return Camera(AXIS, table.astype(np.float32), baseline, facts)


def read_camera(path: Path) -> Camera:
    with reading_archive(
        path, "a camera from hdrtv derender calibrate", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES
    ) as found:
        about, arrays = found
        axis, table, polynomials, matrix = (
            arrays[name].astype(float) for name in ("axis", "table", "polynomials", "matrix")
        )
        shapes = table.shape, polynomials.shape[1:], matrix.shape
        if shapes != ((*[max(2, len(axis))] * 3, 6), (3,), (3, 3)) or not (np.diff(axis) > 0).all():
            raise ValueError(shapes)
        if not np.isfinite(axis.sum() + table.sum() + polynomials.sum() + matrix.sum()):
            raise ValueError(about)
        return Camera(axis, np.ascontiguousarray(table, np.float32), Baseline(polynomials, matrix), about["facts"])


@kernel
def _look_up(codes: np.ndarray, places: np.ndarray, table: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
    """Interpolate the table as `hdrtv.color.lut.tetrahedral` does, but fast enough for whole photographs."""
    nodes = table.reshape(-1, 6)
    for pixel in range(len(codes)):
        r = places[codes[pixel, 0]]
        g = places[codes[pixel, 1]]
        b = places[codes[pixel, 2]]
        corners, weights = tetrahedron(r, g, b, len(table))
        for channel in range(6):
            value = ZERO
            for corner in range(4):
                value += weights[corner] * nodes[np.uint32(corners[corner]), channel]
            if channel < 3:
                mean[pixel, channel] = value * abs(value)
            else:
                variance[pixel, channel - 3] = value * value
