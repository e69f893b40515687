"""The promises of docs/models.md, held against the bundled weights as the CPU engine runs them."""

import colour
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import hdrtv
from harness import contract
from harness.pictures import CODE, direct_pq, in_codes, lamp_picture, luminance, nits, real_picture, to_pq
from hdrtv.color.spec import Primaries

MODELS = ["kunet-fast", "direct", "bt2446a"]
SURROUNDINGS = [0, 0.4, 1]  # All that they decide is a share of the lift: 0 for graphics, and 1 for a lamp.
GREYS = np.linspace(0, 1, 877)[None, :, None].repeat(3, -1)


def colours(count=60_000, seed=0):
    """Colours all over the cube, with many on its faces and edges."""
    return np.random.default_rng(seed).uniform(-0.15, 1.15, (count // 200, 200, 3)).clip(0, 1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("share", SURROUNDINGS)
def test_black_stays_black_and_greys_stay_neutral_and_rise(model, share):
    pq = to_pq(GREYS, model, share)[0]
    assert pq[0].max() == 0
    assert np.ptp(pq, axis=-1).max() < 0.05 * CODE
    assert np.diff(pq[:, 1]).min() >= 0


@pytest.mark.parametrize("share", SURROUNDINGS)
@pytest.mark.parametrize("channels", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)])
@pytest.mark.parametrize("step", [0.01, 0.1])
def test_in_the_same_surroundings_a_brighter_input_is_never_darker(share, channels, step):
    dimmer = colours()
    brighter = (dimmer + step * np.array(channels)).clip(0, 1)
    change = in_codes(to_pq(brighter, share=share)) - in_codes(to_pq(dimmer, share=share))
    assert change.min() > -0.5  # Under rounding. Where a channel adds almost no light, the true change is near zero.


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.6), (0.4, 0.6, 1), (1, 0, 0)])
@pytest.mark.parametrize("turns", range(4))
def test_ramps_stay_monotonic(tint, turns):
    ramp = np.linspace(-0.05, 1.08, 640).clip(0, 1)[None, :, None].repeat(360, 0) * tint
    result = np.rot90(in_codes(to_pq(np.rot90(ramp, turns))), -turns)
    assert (np.maximum.accumulate(result, 1) - result).max() < 0.5


@pytest.mark.parametrize("picture", [real_picture, lamp_picture, lambda: np.ones((90, 160, 3))])
def test_a_fade_never_brightens(picture):
    assert contract.pumping(picture(), "kunet-fast") < 1


@pytest.mark.parametrize("share", SURROUNDINGS)
def test_greys_and_skin_stay_near_the_direct_mapping(share):
    hsv = np.random.default_rng(1).uniform((5 / 360, 0.1, 0.05), (45 / 360, 0.65, 1), (1, 20_000, 3))
    # Below 0.007 nits, 10% is less than one ten-bit code.
    rgb = np.concatenate([GREYS[:, 12:], colour.HSV_to_RGB(hsv)], 1)
    luma, departure = (
        rgb @ (0.2126, 0.7152, 0.0722),
        np.abs(luminance(to_pq(rgb, share=share)) / luminance(direct_pq(rgb)) - 1),
    )
    unlifted = rgb.max(-1) <= 0.75
    assert departure[(luma <= 0.5) & unlifted].max() < 0.1
    assert departure[(luma <= 0.65) & (rgb.max(-1) <= 0.85)].max() < 0.25  # A redder orange than that is fire.


def test_below_highlights_only_a_pixels_own_colour_counts():
    rgb = colours() * 0.75
    first, *others = (to_pq(rgb, share=share) for share in [*SURROUNDINGS, None])
    assert all(np.array_equal(first, other) for other in others)


def test_graphics_meet_the_direct_mapping_at_white_and_fire_outshines_a_white_shirt():
    inks = np.array([[(1, 1, 1), (1, 1, 0), (0, 1, 1), (1, 0, 0)]], float)
    np.testing.assert_allclose(nits(to_pq(inks, share=0)).max(-1), nits(direct_pq(inks)).max(-1), rtol=0.03)
    fire, neon, shirt = nits(to_pq(np.array([[(1, 0.7, 0.25), (0.45, 0.75, 1), (0.8, 0.8, 0.8)]]), share=1))[0].max(-1)
    assert min(fire, neon) > 300 > 203 > shirt


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("peak", "white"), [(1000.0, 203.0), (400.0, 203.0), (4000.0, 100.0), (300.0, 300.0)])
@pytest.mark.parametrize(("primaries", "display"), [(Primaries.BT709, "P3-D65"), (Primaries.BT2020, "ITU-R BT.2020")])
@pytest.mark.parametrize("strength", [1.0, 0.5])
def test_nothing_exceeds_the_mastering_display(model, peak, white, primaries, display, strength):
    for share in SURROUNDINGS:
        light = nits(to_pq(colours(20_000), model, share, primaries, peak=peak, white=white, strength=strength))
        drive = colour.RGB_to_RGB(light, "ITU-R BT.2020", display, None)
        # One ten-bit code is about 1% in light, so these are well inside rounding.
        assert max(light.max(), drive.max()) < peak * 1.005
        assert (drive.min(-1) >= -0.005 * drive.max(-1) - 1e-4).all()


@pytest.mark.parametrize("model", MODELS)
def test_white_scales_the_picture_and_peak_only_its_expansion(model):
    nominal = nits(to_pq(GREYS, model, 1))[0, 100:, 1]
    halved = nits(to_pq(GREYS, model, 1, white=101.5, peak=500.0))[0, 100:, 1]
    np.testing.assert_allclose(halved, nominal / 2, rtol=0.02)
    raised = nits(to_pq(GREYS, model, 1, peak=2000.0))[0, 100:, 1]
    below = nominal < 90
    np.testing.assert_allclose(raised[below], nominal[below], rtol=1e-3)
    assert raised[-1] == pytest.approx(203, abs=0.1) if model == "direct" else raised[-1] > 1.5 * nominal[-1]


@pytest.mark.parametrize(("first_code", "width"), [(185, 3840), (215, 1920), (245, 640)])
def test_an_eight_bit_ramp_does_not_band(first_code, width):
    assert contract.banding("kunet-fast", first_code, width) <= 2


def test_the_grain_guard_leaves_the_surroundings_of_an_edge_alone():
    picture = np.full((180, 640, 3), 230 / 255)
    picture[:, 201:541] = 0.2
    pq = hdrtv.Converter(graphics="off").convert(np.uint8(255 * picture + 0.5))
    assert nits(pq).max() > 250 and np.ptp(np.delete(pq, slice(201, 541), 1)) < CODE


def test_skin_keeps_its_hue():
    assert contract.skin_hue_shift("kunet-fast") < 2


TAKEN_FOR_A_LOGO = pytest.mark.xfail(reason="a limit in the model card: the halo is 2.8 codes", strict=True)


@pytest.mark.parametrize("sky", [0.5, 0.8, pytest.param(0.85, marks=TAKEN_FOR_A_LOGO), 0.95])
def test_a_sun_has_no_halo(sky):
    assert contract.halo("kunet-fast", sky) < 2


@pytest.mark.parametrize("size", [60, 100])
def test_the_dots_and_tails_of_large_letters_stay_at_white(size):
    image = Image.new("L", (640, 360))
    font = ImageFont.load_default(size)
    ImageDraw.Draw(image).multiline_text((320, 180), "Big city.\nJump in!", 255, font, "mm", stroke_width=size // 30)
    ink = np.asarray(image)[..., None] / 255
    light = nits(to_pq(0.6 * real_picture() * (1 - ink) + ink))[ink[..., 0] == 1]
    assert np.percentile(light, 99.5) < 260  # The gauntlet's limit for a graphic.


def test_strength_runs_from_direct_to_the_model():
    picture = lamp_picture()
    direct, full = to_pq(picture, "direct"), to_pq(picture)
    assert np.abs(full - direct).max() > 50 * CODE
    np.testing.assert_array_equal(to_pq(picture, strength=0.0), direct)
    np.testing.assert_allclose(to_pq(picture, strength=0.5), (direct + full) / 2, atol=2 * CODE)
