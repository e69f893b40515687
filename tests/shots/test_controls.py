"""The three picture controls, as a Converter's user sees them."""

import colour
import numpy as np
import pytest

import hdrtv

EXTREMES = [
    {"midtones": midtones, "highlights": highlights, "saturation": saturation}
    for midtones, highlights, saturation in [(2, 2, 2), (-2, -2, 0), (2, -2, 1), (-2, 2, 1.5)]
]
RAMP = np.broadcast_to(np.linspace(0, 1, 256, dtype=np.float32)[None, :, None], (16, 256, 3))


@pytest.fixture(scope="module")
def converter():
    with hdrtv.Converter(graphics="off") as opened:
        yield opened


def nits(converter, rgb, **changes):
    return colour.models.eotf_ST2084(converter.convert(rgb, **changes))


@pytest.mark.parametrize("controls", EXTREMES)
def test_a_ramp_stays_smooth_and_in_order_and_black_and_white_stay(converter, controls):
    signal = converter.convert(RAMP, **controls)[8, :, 1]
    assert np.diff(signal).min() >= 0 and np.abs(np.diff(signal, 2)[16:]).max() < 2 / 876
    assert signal[0] < 1 / 876 and colour.models.eotf_ST2084(signal[-1]) <= 1001
    white = nits(converter, np.ones((16, 16, 3)), graphics="on", **controls)
    np.testing.assert_allclose(white, 203, rtol=0.01)


@pytest.mark.parametrize("stops", [-2, -0.5, 1])
def test_midtones_are_in_stops_at_mid_grey(converter, stops):
    plain, moved = (nits(converter, RAMP, midtones=each)[8, :, 1] for each in (0, stops))
    assert np.log2(np.interp(26, plain, moved) / 26) == pytest.approx(stops, abs=0.03)


def test_highlights_move_only_what_is_above_white(converter):
    small = np.pad(RAMP, ((0, 400), (0, 0), (0, 0)))  # So that the light budget holds nothing back.
    lower, plain, higher = (nits(converter, small, highlights=each, peak=4000)[8, :, 1] for each in (-1, 0, 1))
    np.testing.assert_allclose([lower[plain < 190], higher[plain < 190]], [plain[plain < 190]] * 2, rtol=0.005)
    assert lower[-1] < 0.85 * plain[-1] and higher[-1] > 1.15 * plain[-1]


def test_saturation_rises_steadily_from_grey_and_keeps_luminance(converter):
    colours = np.random.default_rng(0).uniform(0.35, 0.6, (8, 8, 3))
    light = np.array([nits(converter, colours, saturation=each) for each in (0, 0.5, 1, 1.5, 2)])
    purity = 1 - light.min(-1) / light.max(-1)
    assert purity[0].max() < 0.005 and np.diff(purity, axis=0).min() > 0
    luminance = light @ [0.2627, 0.6780, 0.0593]
    np.testing.assert_allclose(luminance, luminance[[2] * 5], rtol=0.02)
