"""All the scores of one frame against its reference, and the conventions that they follow."""

from collections.abc import Callable
from functools import cache

import numpy as np

from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_pq, pq_to_nits
from hdrtv.compiled.jit import kernel
from hdrtv.errors import HdrtvError, install_hint
from hdrtv.metrics.itp import delta_e_itp
from hdrtv.metrics.psnr import psnr, pu21_psnr
from hdrtv.metrics.srsim import sr_sim
from hdrtv.metrics.ssim import ssim

MIN_HIGHLIGHT_PIXELS = 200
BINS_PER_UNIT = 20
BINS = 30_000

Scores = dict[str, float | None]  # None marks a score that a frame does not allow.

# Each score's name for people, and exactly what it is.
CONVENTIONS = {
    "delta_e_itp": ("ΔE ITP", "ITU-R BT.2124, mean over pixels, then over frames. 1 is just noticeable."),
    "delta_e_itp_p99": ("ΔE ITP, 99th percentile", "Over all pixels of all scored frames, to 0.05."),
    "delta_e_itp_highlights": (
        "ΔE ITP in highlights",
        "Where the reference's max(R, G, B) is above 203 nits or, given the SDR source, where its max(R', G', B') is "
        "above 0.9. Frames with under 200 such pixels are left out.",
    ),
    "ssim": ("SSIM", "On PQ R'G'B', mean of the channels; 7x7 box window, data range 1."),
    "psnr": ("PSNR", "In dB on PQ R'G'B' with a peak of 1, at most 100; mean over frames."),
    "sr_sim": ("SR-SIM", "On the luma of PQ R'G'B', with its authors' parameters."),
    "pu21_psnr": ("PU21-PSNR", "In dB on R, G and B in nits, coded in PU21 (banding with glare), with a peak of 256."),
    "psnr_linear": ("Linear PSNR", "In dB, with the reference's brightest sample as the peak (NTIRE 2021)."),
    "psnr_mu": ("PSNR-µ", "In dB, after tanh at the reference's 99th percentile and µ-law, µ = 5000 (NTIRE 2021)."),
    "flicker": (
        "Flicker",
        "Mean gap between the two videos' frame-to-frame changes in PQ luma, times 720, over 32x18 cells. "
        "0 is as steady as the reference. Taken before any exposure matching.",
    ),
    "cvvdp": ("ColorVideoVDP", "In JOD, 10 at best; each frame as a still on its standard_hdr_pq display."),
    "exposure_gain": (
        "Exposure gain",
        "What each converted frame was multiplied by, to match the reference's mid-tones.",
    ),
}


@kernel
def _count(errors: np.ndarray, histogram: np.ndarray) -> None:
    for error in errors:
        histogram[min(np.uint32(error * BINS_PER_UNIT), np.uint32(BINS - 1))] += 1


def percentile_99(histogram: np.ndarray) -> float:
    return int(np.searchsorted(histogram.cumsum(), 0.99 * histogram.sum())) / BINS_PER_UNIT


def score_frame(pq: np.ndarray, reference: np.ndarray, sdr: np.ndarray | None) -> tuple[Scores, np.ndarray]:
    """Score a PQ frame (3, H, W) against its reference, and give the histogram of its Delta E ITP too."""
    errors = delta_e_itp(pq, reference)
    histogram = np.zeros(BINS, np.int64)
    _count(errors.ravel(), histogram)
    reference_top = reference.max(0)
    bright = reference_top > nits_to_pq(np.array(REFERENCE_WHITE_NITS)) if sdr is None else sdr.max(0) > 0.9
    scores = {
        "delta_e_itp": float(errors.mean(dtype=float)),
        "delta_e_itp_p99": percentile_99(histogram),
        "delta_e_itp_highlights": float(errors[bright].mean(dtype=float))
        if bright.sum() >= MIN_HIGHLIGHT_PIXELS
        else None,
        "ssim": ssim(pq, reference),
        "psnr": psnr(pq, reference),
        "sr_sim": sr_sim(pq, reference),
        "pu21_psnr": pu21_psnr(pq, reference),
        "peak_nits": float(pq_to_nits(np.float64(pq.max()))),
        "reference_peak_nits": float(pq_to_nits(np.float64(reference_top.max()))),
    }
    return scores, histogram


@cache
def color_video_vdp() -> Callable[[np.ndarray, np.ndarray], float]:
    """Load ColorVideoVDP, as a function that scores a PQ picture (3, H, W) against its reference.

    It stands in for HDR-VDP-3, which has no validated Python version.
    """
    try:
        import pycvvdp
    except (ImportError, RuntimeError) as error:
        raise HdrtvError(f"--cvvdp needs ColorVideoVDP ({error}); {install_hint('cvvdp')}") from error
    metric = pycvvdp.cvvdp(display_name="standard_hdr_pq", quiet=True)
    return lambda pq, reference: float(metric.predict(pq, reference, dim_order="CHW")[0])
