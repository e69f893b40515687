"""Checking an engine against eager PyTorch on a probe frame, before it is given a user's video."""

from contextlib import closing
from dataclasses import replace
from fractions import Fraction

import numpy as np
import torch

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.measures import Measures
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.engines.baking import bake
from hdrtv.engines.base import Engine, Memory
from hdrtv.engines.graph_engine import GraphEngine, WrongResult
from hdrtv.engines.planes import P010_SHIFT
from hdrtv.engines.pytorch import TorchRuntime
from hdrtv.frames import Frame, FrameBatch, FrameFormat, Planes
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.models.table import Grade

MAX_CODES = 2  # In ten-bit codes, for all but the share below.
OUTLIER_SHARE = 0.001
MAX_OUTLIER_CODES = 16
MAX_SHARE_ERROR = 0.01  # In the share of the picture that is in regions, and of the lift that is held back.
MAX_SPREAD_ERROR = MAX_OUTLIER_CODES / 876
MAX_LIGHT_ERROR = 0.03  # Two codes are about 2% in light.


def probe_frame(format: FrameFormat, seed: int = 0) -> FrameBatch:
    """Make a test frame of smooth colour with grain, black and clipped lamps, so that every stage has work to do."""
    rng = np.random.default_rng(seed)
    y, x = (np.linspace(0, 1, count, dtype=np.float32) for count in (format.height, format.width))
    lamps = np.zeros((format.height, format.width), np.float32)
    for top, left, size in rng.uniform((0, 0, 0.01), (1, 1, 0.08), (6, 3)).tolist():
        lamps += 2 / (1 + np.add.outer((y - top) ** 2, (x - left) ** 2) / size**2)
    waves = rng.uniform(3, 25, (3, 2)).tolist()
    grain = 0.04 * rng.random(lamps.shape, np.float32)
    rgb = [
        (0.2 + 0.4 * np.outer(np.sin(down * y + 1), np.cos(across * x)) + lamps + grain).clip(0, 1)
        for down, across in waves
    ]
    planes = []
    for index, row in enumerate(rgb_to_codes(format.color, format.bits).tolist()):
        across, down = format.chroma_step if index else (1, 1)
        codes = sum(weight * channel[::down, ::across] for weight, channel in zip(row, rgb, strict=False)) + row[3]
        planes.append(np.round(codes).clip(0, 2**format.bits - 1).astype(format.dtype))
    return FrameBatch(format, (Frame(tuple(planes)),))


def with_subtitle(batch: FrameBatch) -> FrameBatch:
    """Copy the first frame, and draw white strokes on a dark strap, so that there are graphics to find."""
    format = batch.format
    planes = tuple(plane.copy() for plane in batch.frames[0].planes)
    for plane, row in zip(planes, rgb_to_codes(format.color, format.bits), strict=True):
        height, width = plane.shape
        strap = plane[height * 12 // 16 : height * 14 // 16, width // 8 : width * 7 // 8]
        strap[:] = round(row @ (0.1, 0.1, 0.1, 1))
        is_stroke = np.sin(np.linspace(0, 14, strap.shape[1]) ** 1.8) > 0.3
        strap[len(strap) // 4 : len(strap) * 3 // 4, is_stroke] = round(row.sum())
    return replace(batch, frames=(Frame(planes),))


def _planes_on_host(frame: Frame) -> Planes:
    if not frame.surface:
        return frame.planes
    luma, chroma = (torch.from_dlpack(plane).cpu().numpy() >> P010_SHIFT for plane in frame.surface[:2])
    return luma, chroma[:, ::2], chroma[:, 1::2]


def code_errors(first: FrameBatch, second: FrameBatch) -> np.ndarray:
    """Return the absolute difference of every sample of two batches, in ten-bit codes."""
    color = first.format.color
    bits = first.format.bits
    scale = float(rgb_to_codes(color, 10)[0, :3].sum() / rgb_to_codes(color, bits)[0, :3].sum())
    pairs = (
        zip(_planes_on_host(one), _planes_on_host(other), strict=True)
        for one, other in zip(first.frames, second.frames, strict=True)
    )
    return scale * np.concatenate([np.abs(a.astype(np.float32) - b).ravel() for planes in pairs for a, b in planes])


def _measures_agree(found: Measures, expected: Measures) -> bool:
    def near(one: np.ndarray | None, other: np.ndarray | None, most: float) -> bool:
        return one is None or other is None or np.abs(one - other).max() <= most

    return (
        np.allclose(found.light, expected.light, rtol=MAX_LIGHT_ERROR, atol=0.01)
        and found.bars == expected.bars
        and abs(found.graphics_share - expected.graphics_share) <= MAX_SHARE_ERROR
        and abs(found.held_back - expected.held_back) <= MAX_SHARE_ERROR
        and near(found.outline, expected.outline, 0)
        and near(found.source_grid, expected.source_grid, 0)
        and near(found.spread, expected.spread, MAX_SPREAD_ERROR)
    )


def verify(engine: Engine, device: torch.device) -> None:
    """Raise WrongResult unless the engine agrees with eager FP32 PyTorch, on a frame that follows another."""
    model = engine.task.model
    source = engine.task.source
    output = engine.task.output
    reference_device = device if model.network is not None else torch.device("cpu")  # A CPU is too slow for a network.
    grade = Grade(
        MasteringDisplay(Primaries.P3_D65, NOMINAL_PEAK_NITS), transfer=output.color.transfer, nodes=model.nodes
    )
    baked = bake(model, source.color, grade)
    grades = [Graded(baked, lambda: baked)]
    earlier = replace(probe_frame(source), is_lead_in=True)
    probe = FrameBatch(source, (replace(with_subtitle(earlier).frames[0], pts=1),), Fraction(1, 25))

    def converted(by: Engine) -> tuple[FrameBatch, Measures]:
        memory = Memory()
        by.begin(earlier, grades, memory)()
        outcome = by.begin(probe, grades, memory)()
        return outcome.converted, outcome.measures[0]

    found, measures = converted(engine)
    with closing(GraphEngine(engine.task, TorchRuntime(reference_device))) as reference:
        expected, expected_measures = converted(reference)
    errors = code_errors(found, expected)
    outliers = float((errors > MAX_CODES).mean())
    if outliers > OUTLIER_SHARE or errors.max() > MAX_OUTLIER_CODES:
        problem = (
            f"{outliers:.2%} of samples are off by more than {MAX_CODES} codes, and the worst by {errors.max():.0f}"
        )
    elif not _measures_agree(measures, expected_measures):
        problem = "its measurements are off"
    else:
        return
    raise WrongResult(
        f"the {engine.label} engine failed its test against the reference: {problem}; try --precision fp32"
    )
