"""All the scores of frames against their reference, and the conventions that they follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdrtv.color.transfer import REFERENCE_WHITE_NITS, nits_to_pq, pq_to_nits
from hdrtv.compiled.curves import pq_lms
from hdrtv.compiled.jit import kernel
from hdrtv.compiled.rows import ZERO, f32
from hdrtv.metrics.itp import distances
from hdrtv.metrics.mapping import sample_step
from hdrtv.metrics.motion import Cells
from hdrtv.metrics.psnr import decibels, squared_error, to_pu21
from hdrtv.metrics.signal import Signal, brightened, matching_gain
from hdrtv.metrics.srsim import Features, ShrunkLuma, sr_sim
from hdrtv.metrics.ssim import WINDOW, ssim_loss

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
    "cvvdp": ("ColorVideoVDP", "In JOD, 10 at best; a video is scored as a whole, on its standard_hdr_pq display."),
    "exposure_gain": (
        "Exposure gain",
        "What each converted frame was multiplied by, to match the reference's mid-tones.",
    ),
}
_WHITE = f32(nits_to_pq(np.array(REFERENCE_WHITE_NITS)))
_SDR_HIGHLIGHT = f32(0.9)


class FrameScores(NamedTuple):
    scores: Scores
    errors: np.ndarray  # The histogram of Delta E ITP.
    samples: np.ndarray  # The same pixels of the frame and of its reference, as (2, N, 3).
    cells: np.ndarray  # `coarse` of both, before any exposure matching.


@kernel
def _add_errors(errors: np.ndarray, picture: np.ndarray, level: f32, histogram: np.ndarray) -> np.ndarray:
    """Count errors (H, W) in a histogram. Give their sum, and their sum and count where `picture` passes a level."""
    sums = np.zeros(3)
    bins = np.empty(errors.shape[1], np.uint32)
    for y in range(len(errors)):
        total = bright_total = bright_count = ZERO
        for x in range(len(bins)):
            is_bright = f32(max(picture[0, y, x], picture[1, y, x], picture[2, y, x]) > level)
            total += errors[y, x]
            bright_total += is_bright * errors[y, x]
            bright_count += is_bright
            bins[x] = min(np.uint32(np.int32(errors[y, x] * f32(BINS_PER_UNIT))), np.uint32(BINS - 1))
        for index in bins:
            histogram[index] += 1
        sums[0] += total
        sums[1] += bright_total
        sums[2] += bright_count
    return sums


def percentile_99(histogram: np.ndarray) -> float:
    return int(np.searchsorted(histogram.cumsum(), 0.99 * histogram.sum())) / BINS_PER_UNIT


class _Strip(NamedTuple):
    windows: np.ndarray  # The strip, and the rows below it that its SSIM windows reach.
    lms: np.ndarray
    pu21: np.ndarray


class _Reading:
    """What the scores need of one picture, gathered over its strips."""

    def __init__(self, signal: Signal, gain: float | None = None) -> None:
        self._signal = signal
        self._gain = gain
        self._step = sample_step(signal.width * signal.height)
        self._samples: list[np.ndarray] = []
        self.luma = ShrunkLuma(signal.width, signal.height)
        self.cells = Cells(signal.width, signal.height)
        self.peak = 0.0

    def read(self, rows: np.ndarray) -> _Strip:
        pq = self._signal.at(np.arange(rows[0], min(rows[-1] + WINDOW, self._signal.height)))
        self.cells.add(pq, rows)
        pq = pq if self._gain is None else brightened(pq, self._gain)
        self.luma.add(pq, rows)
        self._samples.append(pq[:, -rows[0] % self._step : len(rows) : self._step, :: self._step].copy())
        pu21, peak = to_pu21(pq, len(rows))
        self.peak = max(self.peak, peak)
        return _Strip(pq, pq_lms(pq, len(rows)), pu21)

    @property
    def samples(self) -> np.ndarray:
        return np.concatenate(self._samples, 1).reshape(3, -1).T


class _Sums:
    """The sums over one candidate's strips."""

    def __init__(self) -> None:
        self.histogram = np.zeros(BINS, np.int32)
        self._errors = np.zeros(3)
        self._ssim_loss = self._squares = self._pu21_squares = 0.0

    def add(self, own: _Strip, reference: _Strip, sdr: np.ndarray | None) -> None:
        errors = distances(own.lms, reference.lms)
        highlights = (reference.windows, _WHITE) if sdr is None else (sdr, _SDR_HIGHLIGHT)
        self._errors += _add_errors(errors, *highlights, self.histogram)
        self._ssim_loss += ssim_loss(own.windows, reference.windows)
        self._squares += squared_error(own.windows, reference.windows, len(errors))
        self._pu21_squares += squared_error(own.pu21, reference.pu21, len(errors))

    def scores(self, own: _Reading, reference: _Reading, truth: Features | None, width: int, height: int) -> Scores:
        total, bright_total, bright_count = self._errors.tolist()
        windows = 3 * max(0, width - WINDOW + 1) * max(0, height - WINDOW + 1)
        return {
            "delta_e_itp": total / (width * height),
            "delta_e_itp_p99": percentile_99(self.histogram),
            "delta_e_itp_highlights": bright_total / bright_count if bright_count >= MIN_HIGHLIGHT_PIXELS else None,
            "ssim": 1 - self._ssim_loss / windows if windows else None,
            "psnr": decibels(self._squares / (3 * width * height)),
            "sr_sim": sr_sim(features, truth) if truth and (features := own.luma.features()) else None,
            "pu21_psnr": decibels(self._pu21_squares / (3 * width * height)),
            "peak_nits": float(pq_to_nits(np.float64(own.peak))),
            "reference_peak_nits": float(pq_to_nits(np.float64(reference.peak))),
        }


def score_frames(
    candidates: Sequence[Signal], reference: Signal, sdr: Signal | None, match_exposure: bool
) -> list[FrameScores]:
    """Score PQ frames against one reference, which is read once for them all."""
    gains = [matching_gain(each, reference, sdr) if match_exposure else None for each in candidates]
    readings = [_Reading(each, gain) for each, gain in zip(candidates, gains, strict=True)]
    sums = [_Sums() for _ in candidates]
    truth = _Reading(reference)
    for rows in reference.strips():
        strip = truth.read(rows)
        source = sdr.at(rows) if sdr else None
        for reading, own in zip(readings, sums, strict=True):
            own.add(reading.read(rows), strip, source)
    features = truth.luma.features()
    return [
        FrameScores(
            own.scores(reading, truth, features, *reference[:2]) | ({"exposure_gain": gain} if gain else {}),
            own.histogram,
            np.stack([reading.samples, truth.samples]),
            np.stack([reading.cells.means(), truth.cells.means()]),
        )
        for reading, own, gain in zip(readings, sums, gains, strict=True)
    ]
