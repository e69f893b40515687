"""What becomes of the network's opinion. The logits here are made up, so that they can be as wrong as need be."""

import numpy as np
import pytest
from scipy import ndimage

import hdrtv
from harness.pictures import real_picture, rgb_batch
from hdrtv.analysis import motion
from hdrtv.analysis.mask import opinion_of, steadied
from hdrtv.analysis.sketch import BOTTOM, TOP, make_sketch
from hdrtv.color.spec import ColorSpec
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameFormat
from tests.conftest import ROOM_SDR
from tests.tools import ffmpeg, read_frames

YES, NO = 5, -5


def cells_of(grey):
    batch = rgb_batch(grey.repeat(2, 0).repeat(2, 1)[..., None].repeat(3, 2))
    return make_sketch(batch.frames[0].planes, batch.format, 1.0, False).cells


def opinion(grey, says_graphics):
    return opinion_of(cells_of(grey), np.float32(np.where(says_graphics, YES, NO)))


@pytest.mark.parametrize("seed", range(8))
def test_no_surface_is_cut_in_two_whatever_the_network_says(seed):
    rng = np.random.default_rng(seed)
    shapes, *guesses = (ndimage.gaussian_filter(rng.normal(size=(90, 160)), 6) for _ in range(5))
    mask = steadied([opinion(np.where(shapes > -0.01, 0.97, 0.3), each > rng.uniform(0, 0.06)) for each in guesses])
    labels, count = ndimage.label(ndimage.minimum_filter(shapes > -0.01, 5))
    assert count and mask.any()
    assert max(np.ptp(mask[labels == 1 + label]) for label in range(count)) == 0


def test_a_letter_that_touches_a_white_wall_is_no_part_of_it_but_a_strap_takes_the_wall_along():
    for thickness, wall in ((4, 0), (24, 1)):
        grey, drawn = np.full((90, 160), 0.3), np.zeros((90, 160), bool)
        drawn[40 : 40 + thickness, 20:110] = True
        grey[drawn], grey[:, 110:] = 1, 1
        mask = steadied([opinion(grey, drawn)])
        assert mask[drawn][::90].min() == 1 and np.unique(mask[:, 115:]) == [wall]


def test_a_graphic_that_held_still_through_cuts_is_kept_when_one_frame_misses_it():
    drawn = np.zeros((90, 160), bool)
    drawn[40:43, 20:110] = True
    grounds = 0.6 * np.random.default_rng(0).random((6, 90, 160))
    frames = [opinion(np.where(drawn, 1, ground), drawn) for ground in grounds[:-1]]
    missed = opinion(np.where(drawn, 1, grounds[-1]), 0 * drawn)
    assert steadied([missed]).max() == 0 and steadied([*frames, missed])[drawn].min() == 1


def test_a_new_graphic_counts_from_its_first_frame():
    ground, drawn = np.full((90, 160), 0.8), np.zeros((90, 160), bool)
    drawn[40:43, 20:110] = True
    assert steadied([opinion(ground, 0 * drawn)] * 7 + [opinion(np.where(drawn, 1, ground), drawn)])[drawn].min() == 1


def test_a_sign_that_one_frame_of_a_pan_mistakes_does_not_flicker():
    wide, sign = 0.7 * real_picture()[::2, ::2, 1], np.zeros((180, 320), bool)
    sign[60:63, 100:140] = True
    windows = [np.s_[2 * step : 2 * step + 150, 5 * step : 5 * step + 260] for step in range(7)]
    frames = [opinion(np.where(sign, 1, wide)[each], sign[each] * (each == windows[-1])) for each in windows]
    assert steadied(frames[-1:]).max() == 1 and steadied(frames).max() == 0


@pytest.mark.parametrize("shift", [(0, 0), (0.5, -1.5), (-7.3, 10)])
def test_a_pan_is_measured_to_a_part_of_a_cell(shift):
    before = np.float32(real_picture()[..., 1])
    now = ndimage.shift(before, np.negative(shift), order=1, mode="nearest")
    found = [motion.shift_between(*each) for each in zip(motion.profiles(now), motion.profiles(before), strict=True)]
    np.testing.assert_allclose(found, shift, atol=0.25)


@pytest.mark.parametrize("size", [(1, 1), (63, 61), (1920, 1080), (1999, 1001), (2880, 1620), (3841, 2161)])
@pytest.mark.parametrize("step", [(1, 1), (2, 1), (2, 2), (4, 1)])
def test_cells_are_the_means_of_the_picture_at_any_size_and_layout(size, step):
    format = FrameFormat(*size, 8, ColorSpec(), step)
    waves = (
        np.add.outer(*(np.sin(np.linspace(0, 9, side) + k) for side in shape))
        for k, shape in enumerate(format.plane_shapes)
    )
    planes = tuple(np.uint8(128 + 16 * wave) for wave in waves)
    cells, rgb = make_sketch(planes, format, 1.0, True).cells, to_rgb(planes, format)
    side = max(2, round(size[0] / cells.shape[2]))
    for index, full in ((TOP, rgb.max(0)), (BOTTOM, rgb.min(0))):
        full = np.pad(full, [(0, -each % side) for each in full.shape], "edge")
        expected = full.reshape(cells.shape[1], side, -1, side).mean((1, 3))
        np.testing.assert_allclose(cells[index], expected, atol=0.012)  # Chroma is the nearest, and is rounded.


def test_an_excerpt_has_the_frames_that_the_whole_has(tmp_path):
    rolling = "drawtext=text='Camera Sound Editor':fontcolor=white:fontsize=28:x=40:y=h-4*n"
    ffmpeg("-i", ROOM_SDR, "-vf", rolling, "-g", "7", source := tmp_path / "in.mp4")
    whole = hdrtv.convert(source, tmp_path / "whole.y4m", report=tmp_path / "whole.json")
    hdrtv.convert(source, tmp_path / "part.y4m", start=1.2, duration=0.4)
    assert whole.report.summary["graphics_share"] > 0.001
    np.testing.assert_equal(read_frames(tmp_path / "part.y4m"), read_frames(tmp_path / "whole.y4m")[30:40])
