"""Each measure against code that we did not write, on real pictures."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import colour
import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import hdrtv
from harness.pictures import direct_pq, lamp_picture, nits, real_picture, to_pq
from hdrtv.compiled.curves import hlg_to_pq
from hdrtv.metrics.itp import delta_e_itp
from hdrtv.metrics.motion import coarse, find_offset, flicker
from hdrtv.metrics.psnr import linear_psnr, psnr_mu, pu21
from tests.conftest import unavailable


def planar(picture):
    return np.ascontiguousarray(np.moveaxis(picture, -1, 0), np.float32)


def noisy(picture):
    return (picture + np.random.default_rng(0).normal(0, 0.02, picture.shape)).clip(0, 1)


PAIRS = {
    "two grades": lambda: (to_pq(lamp_picture()), direct_pq(lamp_picture())),
    "noise": lambda: (noisy(direct_pq(real_picture())), direct_pq(real_picture())),
    "near black, odd size": lambda: (
        noisy(direct_pq(real_picture()[:201, :333] / 30)),
        direct_pq(real_picture()[:201, :333] / 30),
    ),
    "large and shifted": lambda: (
        np.kron(real_picture()[1:], np.ones((2, 2, 1))),
        np.kron(real_picture()[:-1], np.ones((2, 2, 1))),
    ),
}


@pytest.fixture(params=PAIRS)
def pair(request):
    return [picture.astype(np.float32).astype(float) for picture in PAIRS[request.param]()]


def test_delta_e_itp_agrees_with_colour_science(pair):
    expected = colour.difference.delta_E_ITP(*(colour.RGB_to_ICtCp(nits(picture)) for picture in pair))
    assert np.abs(delta_e_itp(*map(planar, pair)) - expected).max() < 0.01
    scores = hdrtv.score(*pair)
    assert scores["delta_e_itp_p99"] == pytest.approx(np.percentile(expected, 99), abs=0.06)
    bright = nits(pair[1]).max(-1) > 203.001
    assert bright.sum() < 200 or scores["delta_e_itp_highlights"] == pytest.approx(expected[bright].mean(), abs=0.01)


def test_ssim_and_psnr_agree_with_scikit_image(pair):
    assert hdrtv.score(*pair)["ssim"] == pytest.approx(
        structural_similarity(*pair, data_range=1, channel_axis=-1), abs=1e-6
    )
    assert hdrtv.score(*pair)["psnr"] == pytest.approx(peak_signal_noise_ratio(*pair, data_range=1), abs=1e-3)


def test_ssim_is_exact_where_flat_pictures_are_far_apart():
    pair = np.pad(np.full((30, 400, 3), 0.9), ((9, 9), (9, 9), (0, 0))), np.full((48, 418, 3), 0.3)
    expected = structural_similarity(*pair, data_range=1, channel_axis=-1)
    assert hdrtv.score(*pair)["ssim"] == pytest.approx(expected, abs=1e-6)


@pytest.fixture
def piq_srsim(monkeypatch):
    """piq's own __init__ needs torchvision, which SR-SIM does not."""
    spec = find_spec("piq") or unavailable("piq")
    package = ModuleType("piq")
    package.__path__ = spec.submodule_search_locations
    monkeypatch.setitem(sys.modules, "piq", package)
    return import_module("piq.srsim").srsim


def test_sr_sim_agrees_with_piq(pair, piq_srsim):
    expected = float(piq_srsim(*(torch.tensor(planar(picture))[None] for picture in pair)))
    assert expected < 0.9995
    assert hdrtv.score(*pair)["sr_sim"] == pytest.approx(expected, abs=1e-4)


def test_pu21(pair):
    assert pu21(np.array([0.005, 100, 10_000])) == pytest.approx([0, 256.4, 595.4], abs=0.1)
    expected = peak_signal_noise_ratio(*(pu21(nits(picture)) / 1024 for picture in pair), data_range=256 / 1024)
    assert hdrtv.score(*pair)["pu21_psnr"] == pytest.approx(expected, abs=0.01)


def test_linear_scores_by_hand():
    reference = np.full((10, 10, 3), 50.0)
    assert linear_psnr(reference + 0.5, reference) == pytest.approx(40)
    step = np.log((1 + 5000 * np.tanh(1)) / (1 + 5000 * np.tanh(0.5))) / np.log(5001)
    assert psnr_mu(reference / 2, reference) == pytest.approx(-20 * np.log10(step))


@pytest.mark.parametrize("shape", [(64, 64, 3), (5, 3, 3)])
@pytest.mark.parametrize("level", [0, 1])
def test_blank_and_tiny_pictures_score_finite_numbers_or_none(shape, level):
    blank = np.full(shape, level, np.float32)
    scores = hdrtv.score(blank, blank)
    structure = 1 if shape[1] == 64 else None
    assert [scores[name] for name in ("delta_e_itp", "psnr", "ssim", "sr_sim")] == pytest.approx(
        [0, 100, structure, structure]
    )


def test_flicker_ignores_a_steady_error_and_sees_an_unsteady_one():
    before, after = (planar(real_picture()[:, shift : shift + 600]) for shift in (0, 9))
    change = coarse(after) - coarse(before)
    assert flicker(coarse(after + 0.05) - coarse(before + 0.05), change) < 0.001
    assert flicker(coarse(after + 0.01) - coarse(before), change) == pytest.approx(7.2, abs=0.01)


@pytest.mark.parametrize("offset", range(-12, 13, 3))
def test_an_offset_is_found_through_another_grade_and_noise(offset):
    rng = np.random.default_rng(0)
    cells = rng.normal(0, 5, (100, 18, 32)).cumsum(0)
    assert find_offset(1.5 * cells[20 - offset :][:60] + rng.normal(0, 2, (60, 18, 32)), cells[20:80]) == offset
    assert find_offset(rng.normal(0, 1, (60, 18, 32)), rng.normal(0, 1, (60, 18, 32))) == 0


def test_hlg_is_scored_as_colour_science_shows_it():
    signal = np.random.default_rng(0).random((20, 30, 3))
    hlg_to_pq(pq := planar(signal))
    expected = colour.models.eotf_inverse_ST2084(colour.models.eotf_BT2100_HLG(signal))
    np.testing.assert_allclose(np.moveaxis(pq, 0, -1), expected, atol=5e-6)
