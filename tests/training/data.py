"""Small training sets in each of the layouts that users bring."""

import colour
import cv2
import numpy as np
import OpenEXR

from harness.pictures import real_picture

FONTS = "/usr/share/fonts/*type/dejavu"


def pair():
    """A picture in which every highlight is really much brighter than the SDR shows: SDR codes, linear, and nits."""
    sdr = np.round(255 * (1.3 * real_picture()[::3, ::3][:, :212]).clip(0, 1))
    linear = colour.RGB_to_RGB((sdr / 255) ** 2.4, "ITU-R BT.709", "ITU-R BT.2020", None)
    return np.uint8(sdr), linear, 203 * linear * (1 + 3 * (4 * sdr.max(-1, keepdims=True) / 255 - 3).clip(0, 1) ** 2)


def write(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".exr":
        OpenEXR.File({}, {"RGB": np.ascontiguousarray(picture, np.float32)}).write(str(path))
    else:
        cv2.imwrite(str(path), picture[..., ::-1])


def pq_codes(nits):
    return np.uint16(np.round(65535 * colour.models.eotf_inverse_ST2084(nits)))


def exr_folders(folder):
    sdr, linear, hdr = pair()
    for name, picture in (("pairs/a", hdr), ("pairs/b", hdr[::-1]), ("scene/c", linear), ("display/d", hdr)):
        write(folder / f"{name}.exr", picture)
    for name, picture in (("a", sdr), ("b", sdr[::-1])):
        write(folder / "pairs" / f"{name}.png", picture)
    return folder


def hdrtv1k_folders(folder):
    sdr, _, hdr = pair()
    for part, step in (("training_set/train", 1), ("test_set/test", -1)):
        write(folder / f"{part}_sdr" / "001.png", sdr[::step])
        write(folder / f"{part}_hdr" / "001.png", pq_codes(hdr[::step]))
    return folder


def ntire_folders(folder):
    """The truth is gamma-coded, aligned to the noisy picture, and up to 1.5 times its white."""
    truth = 1.5 * real_picture()[::3, ::3]
    for part, step, ratio in (("train", 1, 40000.0), ("test", -1, 20000.0)):
        noisy = truth[::step] + np.random.default_rng(0).normal(0, 0.02, truth.shape)
        write(folder / part / "0000_medium.png", np.uint8(np.round(255 * noisy.clip(0, 1))))
        write(folder / part / "0000_gt.png", np.uint16(np.round(truth[::step] * ratio)))
        np.save(folder / part / "0000_alignratio.npy", np.array(ratio))
    return folder
