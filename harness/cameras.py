"""Made-up cameras with known truth, for the tests and the benchmark."""

import cv2
import numpy as np
from PIL import Image

import hdrtv
from hdrtv.derender.camera import calibrated
from hdrtv.derender.fusion import fuse
from hdrtv.derender.pairs import Pairs

# From camera RGB to the output's. It widens colours, so that some leave the gamut.
MATRIX = np.array([[1.5, -0.4, -0.1], [-0.2, 1.4, -0.2], [0.0, -0.4, 1.4]])
SECONDS = [1 / 64, 1 / 16, 1 / 4, 1.0, 4.0]


def s_curve(linear):
    return np.sin(np.pi / 2 * linear**0.55) ** 1.3


def dorf_curve(shared, index):
    curves = np.load(shared / "data" / "derender" / "curves" / "dorf.npz")
    irradiance = curves["irradiance"]
    brightness = curves["brightness"][index]
    return lambda linear: np.interp(linear, irradiance, brightness)


def render(raw, curve, matrix=MATRIX, noise=0.0, seed=0):
    """Codes from 0 to 255, unrounded."""
    noisy = raw + np.random.default_rng(seed).normal(0, noise, raw.shape) * np.sqrt(raw.clip(0) + 0.01)
    return 255 * curve((noisy.clip(0, 1) @ matrix.T).clip(0, 1))


def photograph(raw, curve, matrix=MATRIX, seed=0):
    return np.uint8(render(raw, curve, matrix, 0.005, seed) + 0.5)


def colours(count, seed=0):
    """From deep shadow to well past clipping."""
    rng = np.random.default_rng(seed)
    return np.exp(rng.uniform(np.log(0.002), np.log(3), (count, 1)) + rng.normal(0, 0.35, (count, 3)))


def camera_for(curve, matrix=MATRIX, count=3000):
    raw = colours(count)
    return calibrated(Pairs(render(raw, curve, matrix, 0.002) / 255, raw), {}, threads=2)


def save(camera, path):
    with path.open("wb") as file:
        camera.write(file)
    return path


def scene():
    """Over eleven stops, all of which some exposure holds."""
    return 4 * colours(64 * 96, seed=1).reshape(64, 96, 3)


def relative_error(found, truth):
    """Relative RMSE, after the one gain that suits `found` best, since a recovered curve has no scale."""
    found = found * np.median(truth / found.clip(1e-9))
    return float(np.sqrt(np.mean(np.square(found - truth).sum(-1) / np.square(truth).sum(-1))))


def fusion_errors(camera, curve, matrix):
    """Ours, and that of OpenCV's Debevec merge when given the true curve and the true matrix."""
    truth = scene()
    stack = [photograph(truth * time, curve, matrix, seed) for seed, time in enumerate(SECONDS)]
    linear = np.linspace(0, 1, 20_001) ** 2
    response = np.interp(np.arange(256) / 255, curve(linear), linear).clip(1e-5).astype(np.float32)
    theirs = cv2.createMergeDebevec().process(stack, np.float32(SECONDS), response[:, None, None].repeat(3, 2))
    ours = fuse(camera, stack.__getitem__, SECONDS, 1.0).mean
    return relative_error(ours, truth), relative_error(theirs @ np.linalg.inv(matrix).T, truth)


def write_lit(folder, pictures, lights):
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{index}.png")
    rows = (f"{index}.png,{x},{y},{z}\n" for index, (x, y, z) in enumerate(lights))
    (folder / "lights.csv").write_text("file,x,y,z\n" + "".join(rows))
    return folder / "lights.csv"


def degrees(normals, truth, mask):
    return float(np.degrees(np.arccos((normals * truth).sum(-1)[mask].clip(-1, 1))).mean())


def sphere_errors(shared, camera, curve, matrix, folder, gain=1.15):
    """The real grey sphere is nearly linear, so it is rendered through a camera, with its brightest parts clipped."""
    sphere = np.load(shared / "data" / "derender" / "photometric" / "grey_sphere.npz")
    linear = (sphere["images"] / 255) ** 1.2
    linear *= gain / np.percentile(linear, 99.9)
    lights = write_lit(folder, [photograph(each, curve, matrix) for each in linear], sphere["lights"])
    file = save(camera, folder / "sphere.camera")
    found = (
        hdrtv.surface_normals(file, lights, folder / "out", method=method, overwrite=True)
        for method in ("gp", "baseline", "codes")
    )
    return [degrees(normals, sphere["normals"], sphere["mask"].astype(bool)) for normals, _, _ in found]
