"""The CPU's tuned copy of the analysis, held to its definition in PyTorch."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from harness.engine_tasks import graded_for, make_task
from harness.pictures import real_picture
from hdrtv.analysis.grading import Graded, Rectangle
from hdrtv.color.spec import ColorSpec, Matrix
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.engines.analysis.ceiling import flooded
from hdrtv.engines.graphs import build_graphs
from hdrtv.engines.inputs import grade_inputs, moment_of
from hdrtv.frames import Frame, FrameBatch, FrameFormat
from tests.conftest import RELEASED_0_5

SMALL = FrameFormat(322, 182, 8, ColorSpec(), (2, 2), (0.0, 0.5))
BARS = np.array([(r, g, b) for g in (1, 0) for r in (1, 0) for b in (1, 0)], float)


def programme(format, numbers):
    """A pan over a bright picture, a title and a strap that come and go, a cut, black bars, a fade, and colour bars."""
    size = format.width, format.height
    ground = np.asarray(Image.fromarray(np.uint8(255 * real_picture())).resize(size)) / 255
    drawn = Image.new("LA", size)
    draw, font = ImageDraw.Draw(drawn), ImageFont.load_default(format.height / 8)
    draw.text((0.3 * size[0], 0.1 * size[1]), "Weather 21:45", (255, 255), font)
    draw.rectangle((0.1 * size[0], 0.7 * size[1], 0.8 * size[0], 0.85 * size[1]), (255, 255))
    draw.text((0.15 * size[0], 0.7 * size[1]), "Goal", (20, 255), font)
    ink, alpha = np.moveaxis(np.asarray(drawn)[..., None] / 255, 2, 0)
    for number in numbers:
        rgb = (1.6 * np.roll(ground, number // 2, 1) if number < 12 else 1.2 * ground[::-1]).clip(0, 1.05)
        rgb = rgb + alpha * (ink - rgb) * (3 <= number < 14)
        rgb[: len(rgb) // 9 * (number >= 14)] = rgb[len(rgb) - len(rgb) // 9 * (number >= 14) :] = 0
        rgb = rgb + (1 - rgb) * np.clip((number - 15) / 8, 0, 1)
        rgb = BARS[np.arange(size[0]) * 8 // size[0]] + 0 * rgb if number == 21 else rgb
        codes = np.moveaxis(np.dstack([rgb, 1 + 0 * alpha]) @ rgb_to_codes(format.color, format.bits).T, -1, 0)
        codes = codes.round().clip(0, 2**format.bits - 1).astype(format.dtype)
        across, down = format.chroma_step
        yield Frame((codes[0].copy(), *(plane[::down, ::across].copy() for plane in codes[1:])), number)


def inputs_of(graph, frame, format, graded, needs, before, memory):
    arrays = grade_inputs(set(graph.inputs), format, graded, needs)
    arrays["frame"] = np.concatenate([plane.ravel() for plane in frame.planes]).view(np.uint8)
    arrays["moment"] = np.float32(moment_of(Fraction(frame.pts, 25), Fraction(before, 25)))
    return [memory if name == "memory" else torch.tensor(arrays[name]) for name in graph.inputs]


@pytest.mark.parametrize(
    ("weights", "format", "numbers", "graphics"),
    [
        ("kunet-fast", SMALL, range(22), "always"),
        ("kunet-fast", SMALL, range(4, 11), "when asked"),
        ("kunet-fast", FrameFormat(1502, 846, 10, ColorSpec(), (2, 1)), (2, 3, 15), "always"),
        ("kunet-fast", FrameFormat(2601, 1463, 8, ColorSpec(), (2, 2), (0.0, 0.5)), (4,), "always"),
        (
            "kunet-fast",
            FrameFormat(255, 141, 16, ColorSpec(matrix=Matrix.RGB, full_range=True)),
            (2, 3, 4, 13, 21),
            "always",
        ),
        (str(RELEASED_0_5 / "kunet-fast.npz"), SMALL, range(2, 7), "always"),
    ],
    ids=["a programme", "a frame with no search", "halved", "a third", "RGB with gaps in time", "format 3"],
)
@torch.no_grad()
def test_the_cpu_copy_gives_the_definitions_maps(weights, format, numbers, graphics):
    task = make_task(weights, format, graphics=graphics, protect=True, regions=True)
    graph, analyser = build_graphs(task, False)["analyse"], task.model.lift.analyser(task.needs)
    memory, before, seen = torch.zeros(graph.inputs["memory"]), 0, []
    for frame in programme(format, numbers):
        baked = graded_for(task.model, format.color).baked
        baked = replace(baked, grade=replace(baked.grade, finds_graphics=frame.pts != 7))
        graded = Graded(baked, None, ((Rectangle(0.5, 0, 0.4, 0.5), 0.9),) * (frame.pts in (7, 9)))
        [ours] = analyser(FrameBatch(format, (frame,), Fraction(1, 25)), [graded], map)
        maps, memory, found = graph.module(*inputs_of(graph, frame, format, graded, task.needs, before, memory))
        maps, before = graph.module.maps.unpacked(maps), frame.pts
        assert ours.is_line_up == bool(maps["is_line_up"]) == (frame.pts == 21)
        np.testing.assert_allclose(ours.graphics, graph.statistics.unpacked(found)["regions"], atol=0.002)
        for name, own in ours.maps._asdict().items():
            defined = maps[name]
            # A full lift is about 120 codes. The pull starts at a threshold, which a few cells round across.
            assert (np.abs(own - defined.numpy()) > 0.003).mean() < 2e-4 * (name in ("pull", "target")) + 1e-9, name
        seen.append((ours.maps.ceiling.min(), ours.held_back))
    assert min(ceiling for ceiling, _ in seen) < 0.1 and max(held_back for _, held_back in seen) > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_the_flood_is_a_greyscale_reconstruction(seed):
    """Of blobs, where no path winds much. scikit-image follows every path."""
    from skimage.morphology import reconstruction

    rng = np.random.default_rng(seed)
    own = np.float32(ndimage.gaussian_filter(rng.random((37, 70)), 9))
    seeds = own * (rng.random(own.shape) < 0.01)
    exact = reconstruction(seeds, own, footprint=ndimage.generate_binary_structure(2, 1))
    ours = flooded(torch.tensor(seeds), torch.tensor(own)).numpy()
    assert (ours <= exact).all() and (ours == exact).mean() > 0.9 and (exact > seeds).mean() > 0.9
