"""The paper's deterministic baseline: a polynomial for each channel, and a matrix.

The paper fits it from RAW to JPEG and inverts it. Fitting the inverse directly makes a much stronger baseline.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

DEGREE = 5
_MID_GREY_CODE = 118 / 255
_MID_GREY = 0.18
_ROUNDS = 30


@dataclass(frozen=True)
class Baseline:
    """A map from codes in 0..1 to linear RAW.

    The polynomials (DEGREE + 1, 3) give linear sRGB, with mid grey at 0.18. The matrix takes that to RAW.
    """

    polynomials: np.ndarray
    matrix: np.ndarray

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        return polyval(codes, self.polynomials, tensor=False) @ self.matrix.T

    def to_srgb(self, raw: np.ndarray) -> np.ndarray:
        """Convert RAW to linear sRGB, with 1 at the camera's white. Colours outside the gamut leave 0..1."""
        white = max(float(polyval(1.0, self.polynomials).mean()), _MID_GREY)
        return raw @ (np.linalg.pinv(self.matrix).T / white).astype(raw.dtype)


def fit_baseline(codes: np.ndarray, raw: np.ndarray) -> Baseline:
    """Fit the baseline by alternating least squares on relative error. Codes (N, 3) run from 0 to 1."""
    lengths = np.linalg.norm(raw, axis=1, keepdims=True)
    weights = 1 / (lengths + 0.1 * np.median(lengths) + 1e-12)
    powers = polyvander(codes, DEGREE) * weights[..., None]
    target = raw * weights
    # Everything below needs only these sums, whatever the number of pairs.
    gram = np.einsum("nik,njl->ikjl", powers, powers, optimize=True)
    cross = np.einsum("nik,nc->ikc", powers, target)
    polynomials = np.zeros((DEGREE + 1, 3))
    polynomials[2] = 1
    for _ in range(_ROUNDS):
        normal = np.einsum("ki,ikjl,lj->ij", polynomials, gram, polynomials)
        right = np.einsum("ki,ikc->ic", polynomials, cross)
        # Pairs that are all grey say nothing of crosstalk, so a trace of pull toward none settles it.
        pull = 1e-6 * np.trace(normal)
        alone = np.diag(np.diag(right) / np.diag(normal).clip(1e-30))
        matrix = np.linalg.solve(normal + (pull + 1e-30) * np.eye(3), right + pull * alone).T
        system = (gram * (matrix.T @ matrix)[:, None, :, None]).reshape(3 * (DEGREE + 1), -1)
        polynomials = np.linalg.lstsq(system, np.einsum("ikc,ci->ik", cross, matrix).ravel(), 1e-13)[0].reshape(3, -1).T
    scale = polyval(_MID_GREY_CODE, polynomials) / _MID_GREY
    scale = np.where(np.abs(scale) > 1e-9, scale, 1.0)
    return Baseline(polynomials / scale, matrix * scale)
