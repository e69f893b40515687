"""Ways to grade one picture into both an SDR and an HDR version.

HDR is linear BT.2020 in nits. SDR is BT.709 R'G'B' in 0..1. Colours lie along the last axis.
"""

from functools import cache
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio

from hdrtv.color import down_mappings
from hdrtv.color.channels import top_of
from hdrtv.color.gamut import convert_gamut, desaturate_into_gamut, luminance, rgb_to_xyz
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import (
    REFERENCE_WHITE_NITS,
    linear_to_bt1886,
    nits_to_pq,
    shoulder,
)
from hdrtv.models.highlights import NOMINAL_PEAK_NITS

_ACES_OUTPUTS = {
    "aces1": ("SDR-VIDEO_1.0", "HDR-VIDEO-1000nit-15nit-P3lim_1.1"),
    "aces2": ("SDR-100nit-REC709_2.0", "HDR-1000nit-P3-D65_2.0"),
}

# Points of the grey curve on which networks trained on HDRTV1K agree: an 8-bit SDR code, and nits.
_HDRTV1K_CODES, _HDRTV1K_NITS = np.array(
    [
        (0, 0), (11, 0.066), (23, 0.46), (35, 1.5), (59, 6.6), (83, 17.7), (107, 36.7), (131, 65.9), (155, 106),
        (179, 162), (203, 231), (227, 324), (239, 383), (245, 446), (249, 526), (252, 737), (255, 1030),
    ]
).T  # fmt: skip


@cache
def _aces_processor(output: str, primaries: Primaries) -> ocio.CPUProcessor:
    def matrix(three_by_three: np.ndarray) -> ocio.MatrixTransform:
        padded = np.eye(4)
        padded[:3, :3] = three_by_three
        return ocio.MatrixTransform(padded.ravel().tolist())

    steps = [
        matrix(rgb_to_xyz(Primaries.BT2020)),
        ocio.BuiltinTransform("UTILITY - ACES-AP0_to_CIE-XYZ-D65_BFD", ocio.TRANSFORM_DIR_INVERSE),
        ocio.BuiltinTransform(f"ACES-OUTPUT - ACES2065-1_to_CIE-XYZ-D65 - {output}"),
        matrix(np.linalg.inv(rgb_to_xyz(primaries))),
    ]
    return ocio.Config.CreateRaw().getProcessor(ocio.GroupTransform(steps)).getDefaultCPUProcessor()


def _aces(scene: np.ndarray, output: str, primaries: Primaries) -> np.ndarray:
    """Render scene light through an ACES output transform to display light, where 1 is 100 nits."""
    pixels = np.array(scene, np.float32, order="C")
    _aces_processor(output, primaries).applyRGB(pixels)
    return pixels.clip(0, None)


def aces_sdr(scene: np.ndarray, version: str) -> np.ndarray:
    return linear_to_bt1886(_aces(scene, _ACES_OUTPUTS[version][0], Primaries.BT709))


def aces_hdr(scene: np.ndarray, version: str) -> np.ndarray:
    return 100 * _aces(scene, _ACES_OUTPUTS[version][1], Primaries.BT2020)


def filmic(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Render SDR and HDR as camera makers do: through one random sigmoid, with peaks of 100 and 1,000 nits."""
    contrast = rng.uniform(1.15, 1.7)
    inset = rng.uniform(0, 0.08)
    on_maximum = rng.random() < 0.3
    sdr_grey = rng.uniform(8.5, 13)
    headroom = rng.uniform(1.0, 1.06)
    matrix = (inset + (1 - 3 * inset) * np.eye(3)).astype(np.float32)
    mixed = scene @ matrix
    driver = (top_of(mixed)[..., None] if on_maximum else mixed).clip(1e-6, None)
    raised = (driver / 0.18) ** contrast

    def rendered(peak: float, grey: float) -> np.ndarray:
        level = raised / (raised + peak / grey - 1)
        ratios = mixed / driver
        if on_maximum:  # Such renderings bleach toward the peak, or lamps would have no white core.
            ratios = ratios + (1 - ratios) * level**4
        return (peak * level * ratios @ np.linalg.inv(matrix)).clip(0, None)

    sdr = rendered(100 * headroom, sdr_grey) / 100
    paler = rng.uniform(0, 0.16)  # Camera renderings also draw colours in, to fit more of them into BT.709.
    signal = down_mappings.as_709_signal(sdr + paler * (luminance(sdr)[..., None] - sdr))
    return signal, rendered(NOMINAL_PEAK_NITS, sdr_grey * rng.uniform(1.0, 1.5))


def through_cube(nits: np.ndarray, cube: ocio.CPUProcessor) -> np.ndarray:
    """Apply a measured down-mapping from PQ BT.2020 to BT.709. `cube` is from `read_cube`."""
    pixels = np.array(nits_to_pq(nits), np.float32, order="C")
    cube.applyRGB(pixels)
    return pixels.clip(0, 1)


def read_cube(path: Path) -> ocio.CPUProcessor:
    transform = ocio.FileTransform(str(path), interpolation=ocio.INTERP_TETRAHEDRAL)
    return ocio.Config.CreateRaw().getProcessor(transform).getDefaultCPUProcessor()


def hdr_master(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grade scene light to HDR with mid grey near BT.2408's 26 nits, for the down-mappings below to start from."""
    if rng.random() < 0.5:
        return aces_hdr(scene * 1.5, "aces1") * rng.uniform(1.0, 1.3)
    system_gamma = rng.uniform(1.0, 1.25)
    nits = 26 * scene / 0.18 * (luminance(scene)[..., None] / 0.18 + 1e-6) ** (system_gamma - 1)
    return NOMINAL_PEAK_NITS * shoulder(nits / NOMINAL_PEAK_NITS, start=0.4, end=20)


def hard_clip(nits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return linear_to_bt1886(_relative_709(nits) * rng.uniform(0.85, 1.15))


def knee(nits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a camera's or a broadcast down-mapper's knee: to each channel, to their maximum, or to luminance."""
    start = rng.uniform(0.4, 0.95)
    end = np.exp(rng.uniform(np.log(1.3), np.log(6)))
    linear = _relative_709(nits)
    linear = desaturate_into_gamut(linear, Primaries.BT709) if rng.random() < 0.5 else linear
    drivers = (linear, top_of(linear)[..., None], luminance(linear, Primaries.BT709)[..., None])
    driver = drivers[rng.integers(len(drivers))].clip(1e-6, None)
    return linear_to_bt1886(linear * shoulder(driver, start, end) / driver)


def hdrtv1k(nits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grey = luminance(nits)[..., None].clip(1e-6, None)
    codes = np.interp((grey * rng.uniform(1.0, 1.5)) ** (1 / 2.4), _HDRTV1K_NITS ** (1 / 2.4), _HDRTV1K_CODES)
    return linear_to_bt1886(convert_gamut(nits, Primaries.BT2020, Primaries.BT709) * (codes / 255) ** 2.4 / grey)


DOWN_MAPPINGS = {
    "clip": hard_clip,
    "knee": knee,
    "hdrtv1k": hdrtv1k,
    "bt2446a": lambda nits, rng: down_mappings.bt2446a(nits),
    "bt2446c": lambda nits, rng: down_mappings.bt2446c(nits, rng.uniform(0, 0.2)),
    "bt2390": lambda nits, rng: down_mappings.bt2390(nits, rng.uniform(180, 280), rng.random() < 0.5),
}


def _relative_709(nits: np.ndarray) -> np.ndarray:
    return convert_gamut(nits, Primaries.BT2020, Primaries.BT709) / REFERENCE_WHITE_NITS
