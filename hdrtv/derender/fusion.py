"""Fusing an exposure stack into one estimate of scene colour (the paper's section 3.1)."""

from collections.abc import Callable, Sequence

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.derender.camera import Camera
from hdrtv.derender.estimate import ColorEstimate

CLIPPING_FROM = 0.94
_DISTRUST = np.float32(3)


def fuse(
    camera: Camera, read: Callable[[int], np.ndarray], seconds: Sequence[float], target_seconds: float, threads: int = 1
) -> ColorEstimate:
    """Multiply the exposures' Gaussians, each scaled to `target_seconds`. `read` gives an exposure's codes.

    One thing is added to the paper. A clipped code only says "at least this much", yet scaled down from a long
    exposure its Gaussian is narrow. So its variance grows by however much the shorter exposures exceed it.
    """
    fused = None
    for index in np.argsort(seconds):
        codes = read(int(index))
        scale = np.float32(target_seconds / seconds[index])
        mean, variance = camera.derender(codes, threads)
        mean = mean * scale
        variance = (variance * scale**2).clip(1e-30, None)
        if fused is not None:
            full_scale = np.iinfo(codes.dtype).max if codes.dtype.kind == "u" else 1
            clipped = top_of(codes)[..., None] >= CLIPPING_FROM * full_scale
            variance += clipped * (_DISTRUST * (fused.mean - mean).clip(0, None)) ** 2
            share = fused.variance / (fused.variance + variance)
            mean = fused.mean + share * (mean - fused.mean)
            variance = share * variance
        fused = ColorEstimate(mean, variance)
    assert fused is not None
    return fused
