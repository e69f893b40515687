"""Checking an engine against eager PyTorch on a probe frame, before it is given a user's video."""

from contextlib import closing

import numpy as np
import torch

from hdrtv.analysis.analyser import Analyser
from hdrtv.analysis.regions import FindGraphics
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.engines.base import Engine
from hdrtv.engines.graph_engine import GraphEngine, WrongResult
from hdrtv.engines.pytorch import TorchRuntime
from hdrtv.frames import Frame, FrameBatch, FrameFormat, FrameLight
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.models.table import Grade, bake

MAX_CODES = 2  # In ten-bit codes, for all but the share below.
OUTLIER_SHARE = 0.001
MAX_OUTLIER_CODES = 16
MAX_LOGIT_ERROR = 0.05  # That would move a doubtful highlight by about two codes.
MAX_LIGHT_ERROR = 0.03  # Two codes are about 2% in light.


def probe_frame(format: FrameFormat, seed: int = 0) -> FrameBatch:
    """Smooth colour with grain, black, and clipped lamps, so that every stage has work to do."""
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


def code_errors(first: FrameBatch, second: FrameBatch) -> np.ndarray:
    """The difference of every sample, in ten-bit codes."""
    color, bits = first.format.color, 16 if first.format.p010 else first.format.bits
    scale = float(rgb_to_codes(color, 10)[0, :3].sum() / rgb_to_codes(color, bits)[0, :3].sum())
    pairs = (zip(one.planes, other.planes, strict=True) for one, other in zip(first.frames, second.frames, strict=True))
    return scale * np.concatenate([np.abs(a.astype(np.float32) - b).ravel() for planes in pairs for a, b in planes])


def verify(engine: Engine, device: torch.device) -> None:
    """Raise WrongResult unless the engine agrees with eager FP32 PyTorch."""
    model, source, output, _ = engine.task
    reference_device = device if model.network is not None else torch.device("cpu")  # A CPU is too slow for a network.
    grade = Grade(MasteringDisplay(Primaries.P3_D65, NOMINAL_PEAK_NITS), transfer=output.color.transfer)
    probe, tables = probe_frame(source), [bake(model, source.color, grade)]

    def converted(by: Engine) -> tuple[FrameBatch, list[FrameLight]]:
        return by.apply(probe, [each.maps for each in Analyser(model)(probe, tables, recording(by))], tables)

    def recording(by: Engine) -> FindGraphics:
        def find(planes: np.ndarray) -> np.ndarray:
            logits.append(by.find_graphics(planes))
            return logits[-1]

        return find

    logits: list[np.ndarray] = []
    found, [light] = converted(engine)
    with closing(GraphEngine(engine.task, TorchRuntime(reference_device))) as reference:
        expected, [expected_light] = converted(reference)
    errors = code_errors(found, expected)
    outliers = float((errors > MAX_CODES).mean())
    if outliers > OUTLIER_SHARE or errors.max() > MAX_OUTLIER_CODES:
        problem = (
            f"{outliers:.2%} of samples are off by more than {MAX_CODES} codes, and the worst by {errors.max():.0f}"
        )
    elif logits and np.abs(logits[0] - logits[1]).max() > MAX_LOGIT_ERROR:
        problem = "it finds other graphics"
    elif not np.allclose(light, expected_light, rtol=MAX_LIGHT_ERROR, atol=0.01):
        problem = "its light levels are off"
    else:
        return
    raise WrongResult(
        f"the {engine.label} engine failed its test against the reference: {problem}; try --precision fp32"
    )
