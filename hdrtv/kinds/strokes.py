"""Weights of formats 3 and 4, whose network sees each frame as a still and marks the strokes of graphics.

The strokes are grown to regions, and the rest is as in `hdrtv.kinds.regions`.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hdrtv.analysis.regions import KeyFrame, RunNetwork, Verdict, chances, extremes_of
from hdrtv.analysis.sizes import padded
from hdrtv.analysis.sketch import PEAK, Sketch
from hdrtv.kinds.regions import RegionLift
from hdrtv.models.highlights import HIGHLIGHT_START

if TYPE_CHECKING:
    from torch import nn

PLANES = 3  # The network reads so many planes of the sketch itself, and answers for each cell.
STEP = 16


class StrokeLift(RegionLift):
    least_input = PLANES, STEP, STEP

    def verdict(self, network: RunNetwork) -> Verdict:
        return partial(_verdict_of, network)

    def verdict_module(self, graph: bytes) -> "nn.Module":
        from hdrtv.kinds.strokes_graph import StrokeVerdict

        return StrokeVerdict(graph, STEP)


def _verdict_of(network: RunNetwork, now: KeyFrame, before: KeyFrame | None, sketch: Sketch) -> np.ndarray:
    rows, columns = sketch.size.pixels
    planes = np.zeros((PLANES, *padded((rows, columns), STEP)), np.float32)
    planes[:2, :rows, :columns] = sketch.rows(0, rows)[:, :2].transpose(1, 0, 2).clip(0, 1)
    rows, columns = sketch.size.cells
    strokes = np.zeros_like(now.cells)
    strokes[PEAK] = chances(network(planes)[0, :rows, :columns]) * (now.cells[PEAK] > HIGHLIGHT_START)
    _, nearby = extremes_of(strokes)
    return nearby.high
