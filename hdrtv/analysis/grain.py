"""The grain guard. The picture curve is steep in highlights, and would magnify grain and the steps between 8-bit codes.

So in smooth places a pixel first moves toward the level around it, just far enough that its fine detail comes out
about as strong as the direct mapping has it. Edges are left alone.
"""

import numpy as np

from hdrtv.analysis.sketch import TOP, TOP_SQUARED
from hdrtv.analysis.windows import mean_nearby
from hdrtv.compiled.jit import kernel, step
from hdrtv.compiled.rows import ONE, ZERO, f32, neighbours, unit
from hdrtv.models.highlights import HIGHLIGHT_START
from hdrtv.models.table import GREY_STEP

EDGE_DEVIATION = 0.035  # Over 3x3 cells, detail that is stronger than this is no grain.
MAX_SHIFT = 0.03 / (1 - HIGHLIGHT_START)  # The furthest that a pixel may move, in highlight levels.

CODE = 1 / 219  # One step of an 8-bit signal in limited range.
BAND_PIXELS = 16  # Bands are found in blocks of about this side, and evened out over about a hundred pixels.
BAND_BLURS = 3
MAX_BAND_SHIFT = 0.75 * CODE
# Steps of one code stray from their gradient by 0.29 codes RMS. An edge or a texture nearby strays by far more.
BANDED = (0.4 * CODE) ** 2
ROUGH = (0.7 * CODE) ** 2


def band_block(cell_pixels: float, bits: int) -> int:
    """The side in cells of the blocks in which bands are found, or 0 if the source is too deep to have them."""
    return max(2, round(BAND_PIXELS / cell_pixels)) if bits == 8 else 0


@step
def _blurred(plane: np.ndarray) -> np.ndarray:
    for _ in range(BAND_BLURS):
        plane = mean_nearby(plane)
    return plane


@step
def _gradients(top: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the smooth gradient through each block of cells, and how far a cell may move toward it."""
    height, width = top.shape
    means = np.empty((-(-height // block), -(-width // block)), f32)
    sums = np.empty(width, f32)
    for i in range(len(means)):
        sums.fill(0)
        for y in range(i * block, (i + 1) * block):
            row = top[min(y, height - 1)]
            for x in range(width):
                sums[x] += row[x]
        for j in range(means.shape[1]):
            total = ZERO
            for x in range(j * block, (j + 1) * block):
                total += sums[np.uint32(min(x, width - 1))]
            means[i, j] = total / f32(block * block)
    smooth = _blurred(means)
    for i, j in np.ndindex(means.shape):
        means[i, j] = (means[i, j] - smooth[i, j]) ** 2
    allowed = _blurred(means)
    for i, j in np.ndindex(means.shape):
        allowed[i, j] = f32(MAX_BAND_SHIFT) * unit((allowed[i, j] - f32(ROUGH)) * f32(1 / (BANDED - ROUGH)))
    return smooth, allowed


@step
def _deband_row(means: np.ndarray, y: int, smooth: np.ndarray, allowed: np.ndarray, block: int) -> None:
    """Move one row of cells toward the gradients of `_gradients`, which are interpolated bilinearly."""
    (upper, lower, down) = neighbours((y + 0.5) / block - 0.5, len(smooth))
    last = smooth.shape[1] - 1
    for before in range(-1, last + 1):
        left = max(before, 0)
        right = min(before + 1, last)
        most = _between(allowed, upper, lower, down, left)
        next_most = _between(allowed, upper, lower, down, right)
        if most + next_most == 0:
            continue
        level = _between(smooth, upper, lower, down, left)
        next_level = _between(smooth, upper, lower, down, right)
        for x in range(max(0, before * block + block // 2), min(len(means), (before + 1) * block + block // 2)):
            along = f32((x + 0.5) / block - 0.5 - before)
            limit = most + along * (next_most - most)
            means[x] += min(max(level + along * (next_level - level) - means[x], -limit), limit)


@step
def _between(plane: np.ndarray, upper: int, lower: int, down: f32, column: int) -> f32:
    return plane[upper, column] + down * (plane[lower, column] - plane[upper, column])


@kernel
def guard_maps(cells: np.ndarray, share: np.ndarray, slopes: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Make the maps `pull` and `target` from each cell's share of the lift, `Baked.grey_slopes` and `band_block`."""
    target = mean_nearby(cells[TOP])
    pull = mean_nearby(cells[TOP_SQUARED])
    smooth, allowed = _gradients(cells[TOP], max(block, 2))
    wanted = slopes[0]
    base = slopes[1]
    lift = slopes[2]
    for y in range(len(pull)):
        means = target[y]
        pulls = pull[y]  # They start as mean squares.
        shares = share[y]
        for x in range(len(means)):
            mean = means[x]
            if mean <= f32(HIGHLIGHT_START):
                pulls[x] = 0
                continue
            position = mean * f32(1 / GREY_STEP)
            at = np.uint32(min(position, f32(len(wanted) - 2)))
            after = np.uint32(at + np.uint32(1))
            part = position - f32(at)
            ours = base[at] + part * (base[after] - base[at]) + shares[x] * (lift[at] + part * (lift[after] - lift[at]))
            excess = ONE - (wanted[at] + part * (wanted[after] - wanted[at])) / max(ours, f32(1e-6))
            roughness = (pulls[x] - mean * mean) * f32(1 / EDGE_DEVIATION**2)
            pulls[x] = unit(excess) / (ONE + roughness * roughness)
        if block:
            _deband_row(means, y, smooth, allowed, block)
        for x in range(len(means)):
            means[x] = pulls[x] * (means[x] - f32(HIGHLIGHT_START)) * f32(1 / (1 - HIGHLIGHT_START))
    return pull, target
