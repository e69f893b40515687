"""How well a calibration predicts pairs that it has not seen, as in the paper's section 4.1."""

from contextlib import suppress

import numpy as np

from hdrtv.derender.baseline import fit_baseline
from hdrtv.derender.local_gp import LocalGp
from hdrtv.derender.pairs import MIN_PAIRS, Pairs, gp_inputs
from hdrtv.errors import SettingError

FOLDS = 5
MAX_SCORED_PER_FOLD = 4000
NEAR_CLIPPING = 245 / 255

Scores = dict[str, float | None]  # A score is None where no pair applies to it.


def folds_of(pairs: Pairs, column: str | None) -> np.ndarray:
    """Give each pair a fold: by its place in the list, or by its label, with neighbouring labels kept together."""
    if column is None:
        return np.arange(len(pairs.codes)) % FOLDS
    if column not in pairs.labels:
        raise SettingError(
            f"--hold-out {column} is none of the further columns: {', '.join(pairs.labels) or 'there are none'}"
        )
    labels = np.char.lower(pairs.labels[column].astype(str))
    with suppress(ValueError):
        labels = np.char.replace(labels, ",", ".").astype(float)
    values, ranks = np.unique(labels, return_inverse=True)
    folds = ranks * min(FOLDS, len(values)) // len(values)
    if len(folds) - np.bincount(folds).max() < MIN_PAIRS * (FOLDS - 1) // FOLDS:
        raise SettingError(f"--hold-out {column} leaves too few pairs to learn from; it needs several values")
    return folds


def held_out_scores(pairs: Pairs, folds: np.ndarray, threads: int = 1) -> dict[str, float | Scores | None]:
    """Score the local GP and, under `baseline`, the baseline. Each score is a mean over the folds."""
    srgb = fit_baseline(pairs.codes, pairs.raw).to_srgb(pairs.raw)
    outside = (srgb.min(1) < 0) | (srgb.max(1) > 1)
    if "out_of_gamut" in pairs.labels:
        outside = np.isin(np.char.lower(pairs.labels["out_of_gamut"]), ("1", "1.0", "1,0", "true", "yes"))
    gp_scores = []
    baseline_scores = []
    for fold in np.unique(folds):
        known = (pairs.codes[folds != fold], pairs.raw[folds != fold])
        tested = np.flatnonzero(folds == fold)
        tested = tested[:: -(-len(tested) // MAX_SCORED_PER_FOLD)]
        codes = pairs.codes[tested]
        raw = pairs.raw[tested]
        mean, variance = LocalGp(gp_inputs(known[0]), known[1], threads).predict(gp_inputs(codes))
        deviation = np.sqrt(variance)
        top = codes.max(1)
        intervals: Scores = {
            "coverage_95": np.mean(np.abs(mean - raw) <= 1.96 * deviation),
            "deviation_mid_level": _median(deviation[(top > 0.3) & (top < 0.7)]),
            "deviation_near_clipping": _median(deviation[top > NEAR_CLIPPING]),
        }
        gp_scores.append(_errors(mean, raw, outside[tested]) | intervals)
        baseline_scores.append(_errors(fit_baseline(*known)(codes), raw, outside[tested]))
    return {**_means(gp_scores), "baseline": _means(baseline_scores), "out_of_gamut_share": float(outside.mean())}


def _errors(predicted: np.ndarray, raw: np.ndarray, outside: np.ndarray) -> Scores:
    squares = np.square(predicted - raw).sum(1)
    sizes = np.square(raw).sum(1)
    scores: Scores = {}
    for suffix, chosen in (("", np.ones_like(outside)), ("_out_of_gamut", outside)):
        lit = chosen & (sizes > 0)
        scores[f"rmse{suffix}"] = np.sqrt(squares[chosen].mean() / 3) if chosen.any() else None
        scores[f"relative_rmse{suffix}"] = np.sqrt(np.mean(squares[lit] / sizes[lit])) if lit.any() else None
    return scores


def _median(values: np.ndarray) -> float | None:
    return float(np.median(values)) if values.size else None


def _means(rows: list[Scores]) -> Scores:
    columns = {name: [score for row in rows if (score := row[name]) is not None] for name in rows[0]}
    return {name: float(np.mean(values)) if values else None for name, values in columns.items()}
