"""The CPU's tuned copy of the analysis, held to its definition in PyTorch."""

from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from torch.utils._pytree import tree_flatten, tree_unflatten

from harness.engine_tasks import model_named, table_for
from harness.pictures import real_picture
from hdrtv.analysis.analyser import Analyser
from hdrtv.analysis.grading import Grading, Rectangle
from hdrtv.analysis.maps import sketch_size
from hdrtv.analysis.regions import beat_of
from hdrtv.color.spec import ColorSpec, Matrix
from hdrtv.color.ycbcr import codes_to_rgb, rgb_to_codes
from hdrtv.engines.analysis.ceiling import flooded
from hdrtv.engines.analysis.frame import FrameAnalysis, GradeFacts, Moment
from hdrtv.engines.availability import tensorrt_module
from hdrtv.engines.tensorrt import Library
from hdrtv.frames import Frame, FrameBatch, FrameFormat
from hdrtv.models.freeze import to_onnx
from hdrtv.models.runtime import cpu_session
from tests.conftest import RELEASED_0_5, unavailable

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


def inputs_of(frame, format, baked, before):
    flat = np.concatenate([plane.ravel() for plane in frame.planes]).view(np.uint8)
    now = Fraction(frame.pts, 25)
    is_new = before is None or beat_of(now) != beat_of(Fraction(before, 25))
    moment = Moment(torch.tensor((frame.pts - (before or 0)) / 25), torch.tensor(float(is_new)))
    return (
        torch.tensor(flat),
        torch.tensor(codes_to_rgb(format.color, format.bits)).float(),
        GradeFacts.of(baked),
        moment,
    )


@pytest.mark.parametrize(
    ("weights", "format", "numbers"),
    [
        ("kunet-fast", SMALL, range(22)),
        ("kunet-fast", FrameFormat(1502, 846, 10, ColorSpec(), (2, 1)), (2, 3, 15)),
        ("kunet-fast", FrameFormat(2601, 1463, 8, ColorSpec(), (2, 2), (0.0, 0.5)), (4,)),
        ("kunet-fast", FrameFormat(255, 141, 16, ColorSpec(matrix=Matrix.RGB, full_range=True)), (2, 3, 4, 13, 21)),
        (str(RELEASED_0_5 / "kunet-fast.npz"), SMALL, range(2, 7)),
    ],
    ids=["a programme", "halved", "a third", "RGB with gaps in time", "format 3"],
)
@torch.no_grad()
def test_the_cpu_copy_gives_the_definitions_maps(weights, format, numbers):
    model = model_named(weights)
    definition, analyser = FrameAnalysis(model, format, True), Analyser(model, always_looks=True)
    memory, before, seen = definition.no_memory(), None, []
    size = sketch_size(format)
    for frame in programme(format, numbers):
        baked = table_for(model, format.color)
        baked = replace(baked, grade=replace(baked.grade, finds_graphics=frame.pts != 7))
        grading = Grading(protect=((Rectangle(0.5, 0, 0.4, 0.5), 0.9),) * (frame.pts in (7, 9)))
        places = format.height / (4 * size.factor), format.width / (4 * size.factor)
        protected = torch.tensor(grading.protected(np.zeros(size.regions, np.float32), places))
        batch = FrameBatch(format, (frame,), Fraction(1, 25))
        [ours] = analyser(batch, [baked], lambda planes: model.small_network(planes)[0], gradings=[grading])
        found = definition(*inputs_of(frame, format, baked, before), memory, protected if grading.protect else None)
        memory, before = found.memory, frame.pts
        assert ours.is_line_up == bool(found.is_line_up) == (frame.pts == 21)
        np.testing.assert_allclose(ours.graphics, found.regions, atol=0.002)
        for name, own, defined in zip(ours.maps._fields, ours.maps, found.maps, strict=True):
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


class Flat(torch.nn.Module):
    """The definition with plain tensors in and out, as a graph has them."""

    def __init__(self, definition, structure):
        super().__init__()
        self.definition, self.structure = definition, structure

    def forward(self, *tensors):
        found = self.definition(*tree_unflatten(tensors, self.structure))
        return tuple(each + 0 for each in tree_flatten((found.memory, found.maps))[0])


@torch.no_grad()
def test_the_definition_exports_with_its_memory_and_tensorrt_builds_it():
    model = model_named("kunet-fast")
    definition, baked = FrameAnalysis(model, SMALL, True), table_for(model, SMALL.color)
    first, second = programme(SMALL, (4, 5))
    memory = definition(*inputs_of(first, SMALL, baked, None), definition.no_memory()).memory
    tensors, structure = tree_flatten((*inputs_of(second, SMALL, baked, 4), memory))
    flat = Flat(definition, structure)
    expected = flat(*tensors)
    blank = {f"in{number}": 0 * each for number, each in enumerate(tensors)}  # Nothing is learned from these.
    graph = to_onnx(flat, blank, [f"out{number}" for number in range(len(expected))], {})
    found = cpu_session(graph).run(None, {name: each.numpy() for name, each in zip(blank, tensors, strict=True)})
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.002)
    if not find_spec("tensorrt_rtx"):
        unavailable("TensorRT-RTX")
    assert Library(tensorrt_module()).build(graph, {})
