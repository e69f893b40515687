"""Using a camera file: on one picture, on an exposure stack, and for photometric stereo."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from os import fspath
from pathlib import Path

import numpy as np
from PIL import Image

from hdrtv.color.gamut import convert_gamut, desaturate_into_gamut
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import REFERENCE_WHITE_NITS, linear_to_bt1886, nits_to_pq
from hdrtv.derender.camera import Camera, read_camera
from hdrtv.derender.estimate import ColorEstimate
from hdrtv.derender.fusion import fuse
from hdrtv.derender.photographs import as_unit, exposures, listed_pictures, read_codes, require_one_size
from hdrtv.errors import InputError, SettingError
from hdrtv.files.csvfile import read_table
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, check_destination, staged_file, staged_files
from hdrtv.frames import output_picture_format
from hdrtv.media.pictures import PICTURE_FORMATS, is_exr, write_exr, write_picture
from hdrtv.threads import usable_cores

METHODS = ("gp", "baseline", "codes")
_SURFACE_FILES = ("surface.exr", "normals.png", "albedo.png", "height.png")
_SELF_CALIBRATION_PIXELS = 8000


def load_camera(name: Name) -> Camera:
    """Load a camera file, or for "srgb" the standard curve with assumed errors."""
    if fspath(name).lower() == "srgb":
        from hdrtv.derender.response import srgb_camera

        return srgb_camera()
    return read_camera(Path(name))


def derender_picture(camera: Name, picture: Name, output: Name, *, overwrite: bool = False) -> ColorEstimate:
    """Write a picture's linear mean and standard deviation as EXR."""
    if not is_exr(Path(output)):
        raise SettingError(f"cannot write linear light to {fspath(output)}: it must end in .exr")
    spare_inputs([output], [picture, camera])
    with staged_file(Path(output), overwrite) as staged, ThreadPoolExecutor(2, "hdrtv-derender") as pool:
        codes = pool.submit(read_codes, Path(picture))
        model = load_camera(camera)
        estimate = model.derender(codes.result(), usable_cores())
        fits_half = max(np.abs(model.table[..., :3]).max() ** 2, model.table.max()) < np.finfo(np.float16).max
        kind = np.float16 if fits_half else np.float32
        mean = pool.submit(estimate.mean.astype, kind)
        deviation = np.empty(estimate.mean.shape, kind)
        np.sqrt(estimate.variance, out=deviation)
        write_exr(staged, {"RGB": mean.result(), "deviation": deviation}, compressed=False)
    return estimate


def merge_exposures(
    camera: Name,
    stack: Name,
    output: Name,
    *,
    times: str | Sequence[float] | None = None,
    seconds: float | None = None,
    overwrite: bool = False,
) -> ColorEstimate:
    """Fuse a folder of exposures into the picture that one of `seconds` would have been, had nothing clipped.

    That defaults to the middle exposure. `camera` may also be "auto", to recover a curve from the stack itself.
    An .exr holds camera RGB and its variance; a .png or a .tif holds PQ BT.2020.
    """
    destination = Path(output)
    if (kind := PICTURE_FORMATS.get(destination.suffix.lower())) is None:
        raise SettingError(f"cannot write {destination}: it must end in one of {', '.join(PICTURE_FORMATS)}")
    if seconds is not None and not 1e-9 <= seconds <= 1e6:
        raise SettingError(f"--seconds must be a shutter time above zero, not {seconds:g}")
    paths, shutters = zip(*exposures(Path(stack), times).items(), strict=True)
    spare_inputs([destination], [*paths, stack, camera])
    with staged_file(destination, overwrite) as staged:
        shape = read_codes(paths[0]).shape

        def read(index: int) -> np.ndarray:
            require_one_size(paths[index], (codes := read_codes(paths[index])).shape, paths[0], shape)
            return codes

        if fspath(camera).lower() == "auto":
            from hdrtv.derender.response import self_calibrated

            step = 1 + int((shape[0] * shape[1] / _SELF_CALIBRATION_PIXELS) ** 0.5)
            samples = [as_unit(read(index)[::step, ::step]).reshape(-1, 3) for index in range(len(paths))]
            model = self_calibrated(np.stack(samples), shutters)
        else:
            model = load_camera(camera)
        fused = fuse(model, read, shutters, seconds or sorted(shutters)[len(shutters) // 2], usable_cores())
        if kind == "exr":
            write_exr(staged, {"RGB": fused.mean, "variance": fused.variance})
        else:
            linear = convert_gamut(model.baseline.to_srgb(fused.mean), Primaries.BT709, Primaries.BT2020)
            pq = nits_to_pq(REFERENCE_WHITE_NITS * desaturate_into_gamut(linear, Primaries.BT2020))
            planes = tuple(np.moveaxis(np.round(65535 * pq).astype(np.uint16), -1, 0))
            write_picture(staged, kind, planes, output_picture_format(shape[1], shape[0]), Fraction(1))
    return fused


def surface_normals(
    camera: Name, lights: Name, output: Name, *, mask: Name | None = None, method: str = "gp", overwrite: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find normals, albedo and height from the pictures and lights in a CSV file, and write them to a folder."""
    from hdrtv.derender.photometric import are_coplanar, surface

    if method not in METHODS:
        raise SettingError(f"--method must be one of {', '.join(METHODS)}, not {method}")
    table = read_table(Path(lights), ("file", "x", "y", "z"))
    folder = Path(output)
    directions = np.array([table.numbers(axis) for axis in "xyz"]).T
    if len(directions) < 3 or are_coplanar(directions):
        why = f"lists {len(directions)} lights" if len(directions) < 3 else "has coplanar lights"
        raise InputError(f"{table.path} {why}; normals need at least three that do not lie in one plane")
    paths = listed_pictures(table.path, [row["file"] for row in table.rows], table.path.parent)
    for name in _SURFACE_FILES:
        check_destination(folder / name, overwrite)
    spare_inputs([folder / name for name in _SURFACE_FILES], [*paths, lights, mask, camera])
    model = load_camera(camera)
    pictures = [read_codes(path) for path in paths]
    for path, codes in zip(paths, pictures, strict=True):
        require_one_size(path, codes.shape, paths[0], pictures[0].shape)
    inside = as_unit(read_codes(Path(mask))).mean(-1) > 0.5 if mask else np.ones(pictures[0].shape[:2], bool)
    require_one_size(Path(mask or ""), inside.shape, paths[0], pictures[0].shape)
    if not inside.any():
        raise InputError(f"{fspath(mask or '')} is all dark, so it leaves no surface")

    def linearised(codes: np.ndarray) -> ColorEstimate:
        if method == "gp":
            # A clipped code's mean is that of the chart's over-exposures. For a surface, the least it can be is nearer.
            return ColorEstimate(model.derender(as_unit(codes).clip(0, 252 / 255)).mean, model.derender(codes).variance)
        mean = model.baseline(as_unit(codes)) if method == "baseline" else as_unit(codes)
        return ColorEstimate(mean, np.full_like(mean, 1e12))

    normals, albedo, height = surface(pictures, linearised, directions, inside)
    shown = albedo if method == "codes" else model.baseline.to_srgb(albedo)
    views = (
        (normals + 1) / 2 * inside[..., None],
        linear_to_bt1886(shown / _robust_max(shown[inside])),
        height / _robust_max(height),
    )
    with staged_files(folder, _SURFACE_FILES, overwrite) as work:
        write_exr(work / _SURFACE_FILES[0], {"RGB": albedo, "normal": normals, "height": height})
        for name, view in zip(_SURFACE_FILES[1:], views, strict=True):
            Image.fromarray(np.round(255 * view.clip(0, 1)).astype(np.uint8)).save(work / name)
    return normals, albedo, height


def _robust_max(values: np.ndarray) -> float:
    return max(float(np.percentile(values, 99.9)), 1e-30)
