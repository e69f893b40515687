"""Local Gaussian process regression (the paper's section 2.2): a small GP on the nearest neighbours of each query.

The kernel is squared-exponential. Each neighbourhood and channel takes the length and the noise ratio of highest
marginal likelihood from a grid, and the signal variance that then maximises it, which has a closed form.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import KDTree

from hdrtv.compiled.jit import kernel, step
from hdrtv.derender.estimate import ColorEstimate

NEIGHBOURS = 40
MIN_RADIUS = 1 / 255  # Many pairs can share one code.
_LENGTHS = np.array([1.0, 2, 4, 8, 16])  # In radii of the neighbourhood.
_NOISE_RATIOS = 10.0 ** np.arange(-8, 1.1, 0.5)
_QUERIES_AT_ONCE = 1024


class LocalGp:
    """A regression from inputs (N, 3), each on a scale of about 1, to outputs (N, 3)."""

    def __init__(self, inputs: np.ndarray, outputs: np.ndarray, threads: int = 1) -> None:
        self._inputs, self._outputs = (np.ascontiguousarray(each, float) for each in (inputs, outputs))
        # Real colours lie in a few thin clusters. Splitting at the middle, not the median, suits queries far from them.
        self._tree = KDTree(self._inputs, leafsize=32, balanced_tree=False)
        self._threads = threads

    def distance(self, queries: np.ndarray, rank: int = 1) -> np.ndarray:
        """Give the distance from each query to its nearest input, or to its `rank`th nearest."""
        return self._tree.query(queries, [min(rank, len(self._inputs))])[0][:, 0]

    def predict(self, queries: np.ndarray) -> ColorEstimate:
        """Estimate the output at each query (N, 3). The variance is that of a new observation, noise included."""
        queries = np.ascontiguousarray(queries, float)
        mean, variance = np.empty((2, len(queries), 3))

        def fill(start: int) -> None:
            part = slice(start, start + _QUERIES_AT_ONCE)
            nearest = self._tree.query(queries[part], range(1, 1 + min(NEIGHBOURS, len(self._inputs))))[1]
            _predict(self._inputs, self._outputs, nearest, queries[part], mean[part], variance[part])

        with ThreadPoolExecutor(self._threads, "hdrtv-gp") as pool:
            list(pool.map(fill, range(0, len(queries), _QUERIES_AT_ONCE)))
        return ColorEstimate(mean, variance)


@step
def _reflect(row: np.ndarray, direction: np.ndarray, start: int) -> None:
    along = 0.0
    for j in range(np.uintp(start), np.uintp(len(row))):
        along += row[j] * direction[j]
    for j in range(np.uintp(start), np.uintp(len(row))):
        row[j] -= 2 * along * direction[j]


@step
def _tridiagonalise(matrix: np.ndarray, vectors: np.ndarray, direction: np.ndarray, product: np.ndarray) -> None:
    """Householder's reduction, in place, with the rows of `vectors` turned alike.

    Adding noise to the diagonal commutes with it, so after this each noise level costs only O(n).
    """
    size = np.uintp(len(matrix))
    for k in range(len(matrix) - 2):
        start = np.uintp(k + 1)
        squares = 0.0
        for j in range(start, size):
            direction[j] = matrix[k, j]
            squares += direction[j] ** 2
        if squares < 1e-200:
            continue
        length = np.sqrt(squares) if direction[start] > 0 else -np.sqrt(squares)
        scale = 1 / np.sqrt(2 * (squares + length * direction[start]))
        direction[start] += length
        matrix[k, start] = -length
        along = 0.0
        for j in range(start, size):
            direction[j] *= scale
        for i in range(start, size):
            total = 0.0
            for j in range(start, size):
                total += matrix[i, j] * direction[j]
            product[i] = 2 * total
            along += product[i] * direction[i]
        for j in range(start, size):
            product[j] -= along * direction[j]
        for i in range(start, size):
            own_direction = direction[i]
            own_product = product[i]
            for j in range(start, size):
                matrix[i, j] -= own_direction * product[j] + own_product * direction[j]
        for row in range(len(vectors)):
            _reflect(vectors[row], direction, k + 1)


@step
def _forms(matrix: np.ndarray, vectors: np.ndarray, noise: float, forms: np.ndarray) -> float:
    """Fill the two rows of `forms` with v'K^-1 v and v'K^-1 k for each row v of `vectors`, and give log det K.

    K is the tridiagonal matrix plus noise. The rows of `vectors` are y0, y1, y2 and k.
    """
    forms[:] = 0
    a = b = c = k = log_determinant = 0.0
    inverse_pivot = 0.0
    running = 1.0
    for i in range(len(matrix)):
        link = matrix[i - 1, i] if i else 0.0
        factor = link * inverse_pivot
        pivot = max(matrix[i, i] + noise - factor * link, 0.5 * noise)
        inverse_pivot = 1 / pivot
        running = running * pivot
        if i % 16 == 15:  # Before the product can underflow.
            log_determinant = log_determinant + np.log(running)
            running = 1.0
        a = vectors[0, i] - factor * a
        b = vectors[1, i] - factor * b
        c = vectors[2, i] - factor * c
        k = vectors[3, i] - factor * k
        for row, value in enumerate((a, b, c, k)):
            forms[0, row] += value * value * inverse_pivot
            forms[1, row] += value * k * inverse_pivot
    return log_determinant + np.log(running)


@step
def _squared_distance(first: np.ndarray, second: np.ndarray) -> float:
    return (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2 + (first[2] - second[2]) ** 2


@kernel
def _predict(
    inputs: np.ndarray,
    outputs: np.ndarray,
    nearest: np.ndarray,
    queries: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> None:
    count = nearest.shape[1]
    covariance = np.empty((count + 1, count))
    matrix = np.empty((count, count))
    vectors = np.empty((4, count))
    direction = np.empty(count)
    product = np.empty(count)
    forms = np.empty((2, 4))
    centre = np.empty(3)
    best = np.empty(3)
    for query in range(len(queries)):
        near = nearest[query]
        radius_squared = max(_squared_distance(inputs[near[count - 1]], queries[query]), MIN_RADIUS**2)
        scale = -0.5 / (radius_squared * _LENGTHS[-1] ** 2)
        for i in range(count):  # The last row is the query's.
            covariance[count, i] = np.exp(scale * _squared_distance(inputs[near[i]], queries[query]))
            for j in range(i + 1):
                covariance[i, j] = covariance[j, i] = np.exp(
                    scale * _squared_distance(inputs[near[i]], inputs[near[j]])
                )
        for channel in range(3):
            centre[channel] = 0.0
            best[channel] = 1e300
            for i in range(count):
                centre[channel] += outputs[near[i], channel] / count
        for _ in _LENGTHS:
            for i in range(count):
                for channel in range(3):
                    vectors[channel, i] = outputs[near[i], channel] - centre[channel]
                vectors[3, i] = covariance[count, i]
                for j in range(count):
                    matrix[i, j] = covariance[i, j]
            _tridiagonalise(matrix, vectors, direction, product)
            for noise in _NOISE_RATIOS:
                log_determinant = _forms(matrix, vectors, noise, forms)
                for channel in range(3):
                    signal = forms[0, channel] / count + 1e-30
                    misfit = count * np.log(signal) + log_determinant
                    if misfit < best[channel]:
                        best[channel] = misfit
                        mean[query, channel] = centre[channel] + forms[1, channel]
                        variance[query, channel] = signal * (max(1 - forms[0, 3], 0.0) + noise)
            for i in range(count + 1):  # Halving the length takes the kernel to its fourth power.
                for j in range(count):
                    covariance[i, j] = (covariance[i, j] ** 2) ** 2
