from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from harness import contract, engine_tasks
from harness.pictures import CODE, lamp_picture, model_named, nits, real_picture, rgb_batch, to_pq
from hdrtv.color.spec import ColorSpec
from hdrtv.engines.base import Memory, Task
from hdrtv.engines.cpu import CpuEngine
from hdrtv.frames import Frame, FrameBatch, FrameFormat, output_picture_format, output_video_format
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint
from hdrtv.models.freeze import thaw


def run(batch, output, model="kunet-fast", threads=2, memory=None):
    with closing(CpuEngine(Task(model_named(model), batch.format, output, threads))) as engine:
        return engine_tasks.run(engine, batch, memory=memory)


@pytest.mark.parametrize("share", [0, 0.5, 1])
@torch.no_grad()
def test_the_table_matches_the_pytorch_definition(share):
    picture = (1.2 * real_picture()).clip(0, 1)
    curves = thaw(read_checkpoint(BUNDLED["kunet-fast"]).fast).color_map
    error = np.abs(to_pq(picture, share=share) - curves.mapped(torch.tensor(picture).float(), share).numpy()) / CODE
    # The table also dims colours that would outshine brighter ones, and limits the gamut. The lift, of up to 120
    # codes, is linear between its five nodes, which keeps it monotonic and is off by about 3% of that.
    assert np.quantile(error, 0.99) < 4
    assert error.mean() < 0.4


def test_the_picture_does_not_depend_on_batches_or_threads():
    captioned = contract.subtitled(real_picture(), outlined=True)[0]
    singles = [rgb_batch(picture) for picture in (lamp_picture(), captioned, captioned[::-1])]
    together = replace(singles[0], frames=tuple(single.frames[0] for single in singles))
    output = output_video_format(640, 360)
    whole, whole_light = run(together, output, threads=1)
    memory = Memory()
    for index, (single, threads) in enumerate(zip(singles, (2, 3, 5), strict=True)):
        split, light = run(single, output, threads=threads, memory=memory)
        assert light == [whole_light[index]]
        assert all(map(np.array_equal, split.frames[0].planes, whole.frames[index].planes))


def test_light_levels_are_those_of_the_picture_before_subsampling():
    brightest = nits(to_pq(lamp_picture())).max(-1)
    _, [light] = run(rgb_batch(lamp_picture()), output_video_format(640, 360))
    assert light.peak_nits == pytest.approx(brightest.max(), rel=1e-3)
    assert light.sum_nits == pytest.approx(brightest.sum(), rel=1e-3)


def centre_of_mass(plane):
    weight = np.abs(plane.astype(float) - plane[0, 0])
    return [float((weight.sum(axis) * np.arange(plane.shape[1 - axis])).sum() / weight.sum()) for axis in (0, 1)]


def test_output_chroma_really_sits_on_the_top_left_luma_sample():
    rgb = np.full((64, 64, 3), 0.4)
    rgb[20:25, 31:36, 2] = 0.7  # Centred on x = 33, y = 22.
    converted, _ = run(rgb_batch(rgb), output_video_format(64, 64), "direct")
    assert centre_of_mass(converted.frames[0].planes[1]) == pytest.approx([33 / 2, 22 / 2], abs=0.02)


@pytest.mark.parametrize(
    ("step", "origin"),
    [((2, 2), (0.0, 0.5)), ((2, 2), (0.5, 0.5)), ((2, 2), (0.0, 0.0)), ((2, 1), (0.0, 0.0)), ((4, 1), (0.0, 0.0))],
)
def test_source_chroma_is_read_from_where_it_sits(step, origin):
    format = FrameFormat(63, 61, 8, ColorSpec(), step, origin)
    planes = tuple(np.full(shape, 128, np.uint8) for shape in format.plane_shapes)
    planes[1][10, 8] = 150
    converted, _ = run(FrameBatch(format, (Frame(planes),)), output_picture_format(63, 61), "direct")
    expected = [8 * step[0] + origin[0], 10 * step[1] + origin[1]]
    assert centre_of_mass(converted.frames[0].planes[2]) == pytest.approx(expected, abs=0.02)


def test_planes_of_the_wrong_shape_never_reach_a_kernel():
    with pytest.raises(ValueError, match="do not fit"):
        FrameBatch(FrameFormat(64, 64, 8, ColorSpec()), (Frame((np.zeros((32, 64), np.uint8),) * 3),))
