"""The flood and the fill, through conversions. The regions here are rectangles, so they can be as wrong as need be."""

import cv2
import numpy as np
import pytest
from PIL import Image

import hdrtv
from harness.pictures import in_codes, luminance, nits
from hdrtv.shots.trims.saving import trims_text


@pytest.fixture
def convert(tmp_path):
    """Grey levels or R'G'B' to PQ R'G'B', with rectangles [left, top, width, height] in pixels as the only regions."""

    def run(picture, *rectangles):
        Image.fromarray(np.uint8(255 * picture + 0.5)).convert("RGB").save(tmp_path / "in.png")
        (trims := tmp_path / "trims.toml").write_text(trims_text([{"protect": list(rectangles)}]))
        hdrtv.convert(tmp_path / "in.png", tmp_path / "out.png", graphics="off", trims=trims, overwrite=True)
        return cv2.imread(str(tmp_path / "out.png"), cv2.IMREAD_UNCHANGED)[..., ::-1] / 65535

    return run


def room(level=0.92):
    """Dark, with a bright surface over its right third."""
    grey = np.full((270, 720), 0.2)
    grey[:, 480:] = level
    return grey


@pytest.mark.parametrize("seed", range(6))
def test_a_wrong_region_on_a_smooth_surface_draws_no_edge(convert, seed):
    rng = np.random.default_rng(seed)
    grey = room()
    grey[:, 480:] += np.linspace(0, rng.uniform(0, 0.06), 270)[:, None]
    rectangles = [[*rng.integers((450, 0), (640, 200)).tolist(), *rng.integers(20, 70, 2).tolist()] for _ in range(3)]
    plain = convert(grey)
    assert nits(plain).max() > 300
    assert (
        np.abs(in_codes(convert(grey, *rectangles)) - in_codes(plain)).max() < 4
    )  # The gauntlet's limit for a blotch.


def test_a_bare_graphic_rises_to_its_ground_and_an_outline_stops_that(convert):
    grey = room()
    grey[57:73, 557:643] = 0
    grey[60:70, 560:640] = grey[180:190, 560:640] = grey[180:190, 100:200] = 1
    light = nits(convert(grey, [550, 50, 100, 30], [550, 170, 100, 30], [90, 170, 120, 30])).max(-1)
    np.testing.assert_allclose([light[60:70, 560:640], light[180:190, 100:180]], 203, rtol=0.01)
    assert 0.95 < light[185, 600] / light[130, 600] < 1.1 and light[130, 600] > 300
    assert light[55, 600] == pytest.approx(light[130, 600], rel=0.03)  # No halo around the outline.


def test_a_highlight_that_touches_a_strap_lights_only_its_edge(convert):
    grey = room(1.0)
    grey[120:150, 40:480] = 1
    along = nits(convert(grey, [36, 116, 444, 38])).max(-1)[135, 40:490]
    assert along[:240].max() < 210 and along[-1] > 450
    steps = np.diff(np.log(along))
    assert steps.min() > -0.002 and steps.max() < 0.06  # It rises by a ramp of some 20 pixels at least, not by an edge.


def test_a_rectangle_over_the_whole_picture_holds_everything(convert):
    assert nits(convert(room(1.0), [0, 0, 720, 270])).max() == pytest.approx(203, rel=0.005)


@pytest.mark.parametrize("colour", [(0.85, 0.88, 1), (0.5, 0.7, 1), (1, 0.9, 0.6), (1, 0.1, 0.1)])
def test_on_a_coloured_highlight_white_rises_only_to_that_luminance(convert, colour):
    picture = np.full((270, 720, 3), 0.2)
    picture[:, 560:] = colour
    plain = luminance(convert(picture))[130, 600]
    picture[180:190, 600:680] = 1
    light = luminance(convert(picture, [590, 170, 100, 30]))
    assert 0.8 < light[185, 640] / max(plain, 203) < 1.25  # The gauntlet's limits.
    assert light[175, 640] == pytest.approx(plain, rel=0.03)
