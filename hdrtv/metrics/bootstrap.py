"""How sure a difference between two candidates' mean scores is, by a paired bootstrap."""

import numpy as np

_RESAMPLES = 2000
_AT_ONCE = 100


def intervals(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give 95% intervals (candidates, scores, 2) of each candidate's mean less the first candidate's.

    `sums` and `counts` are (candidates, scores, units). Units are drawn with replacement, the same for all candidates.
    An interval is NaN if a score is known in fewer than two units.
    """
    units = sums.shape[-1]
    random = np.random.default_rng(0)
    means = []
    with np.errstate(invalid="ignore"):
        for _ in range(_RESAMPLES // _AT_ONCE):
            draws = random.multinomial(units, np.full(units, 1 / units), _AT_ONCE).T.astype(float)
            means.append((sums @ draws) / (counts @ draws))
    differences = np.concatenate(means, -1)
    differences -= differences[0]
    is_known = (np.count_nonzero(counts, -1) > 1) & np.isfinite(differences).any(-1)
    found = np.full((*sums.shape[:2], 2), np.nan)
    found[is_known] = np.nanpercentile(differences[is_known], (2.5, 97.5), -1).T.reshape(-1, 2)
    return found
