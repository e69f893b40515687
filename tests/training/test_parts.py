import unicodedata
import zipfile
from dataclasses import replace

import colour
import numpy as np
import pytest
import torch

import hdrtv
from harness.pictures import nits
from hdrtv.color import down_mappings
from hdrtv.color.lut import grid
from hdrtv.models.checkpoint import Parts
from hdrtv.models.kunet import KUNet
from hdrtv.training import damage, graders
from hdrtv.training.assets import find_assets
from hdrtv.training.grading import SOURCE_KINDS, LoadedSource, graded
from hdrtv.training.losses import delta_e_itp, mask_loss
from hdrtv.training.recipe import read_recipe
from hdrtv.training.region_crops import region_example
from hdrtv.training.sources import find_sources, split
from tests.conftest import unavailable
from tests.training.data import FONTS, exr_folders, pair

RNG = np.random.default_rng


@pytest.fixture
def assets(tmp_path):
    """With a zipped down-mapping of 5 points a side, which takes PQ 0.75 to white."""
    rows = (grid(np.linspace(0, 4 / 3, 5)).clip(0, 1) ** 2)[:, ::-1]
    with zipfile.ZipFile(tmp_path / "maker.ZIP", "w") as archive:
        archive.writestr("luts/down.CUBE", "LUT_3D_SIZE 5\n" + "".join("{} {} {}\n".format(*row) for row in rows))
    return find_assets(tmp_path, replace(read_recipe("kunet-fast"), fonts=(FONTS,)))


def greys(*levels):
    return np.float32(levels)[:, None].repeat(3, 1)


def test_aces_puts_mid_grey_where_its_documentation_says():
    np.testing.assert_allclose(graders.aces_hdr(greys(0.18), "aces1"), 15, rtol=0.01)
    np.testing.assert_allclose(100 * graders.aces_sdr(greys(0.18), "aces2") ** 2.4, 10, rtol=0.01)


def test_the_itu_graders_meet_their_reports_own_points():
    np.testing.assert_allclose(down_mappings.bt2446a(greys(0, 1000)), greys(0, 1), atol=2e-3)
    np.testing.assert_allclose(down_mappings.bt2446c(greys(58.5 / 0.83802, 203)), greys(0.8, 0.96), atol=3e-3)
    low, high, peak = down_mappings.bt2390(greys(10, 20, 1000))[:, 1] ** 2.4
    assert high / low == pytest.approx(2, rel=1e-3) and peak == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", graders.DOWN_MAPPINGS)
def test_down_mappings_keep_greys_neutral_and_rising(name):
    sdr = graders.DOWN_MAPPINGS[name](greys(*np.linspace(0, 1200, 200)), RNG(1))
    assert np.ptp(sdr, axis=1).max() < 1e-3 and np.diff(sdr[:, 1]).min() > -1e-4


@pytest.mark.parametrize("grader", SOURCE_KINDS)
def test_a_graded_pair_has_its_mid_tones_at_the_direct_mappings_level(grader, assets):
    codes, linear, hdr = pair()
    source = (
        LoadedSource("pairs", np.float32(codes / 255), hdr) if grader == "pair" else LoadedSource("scene", None, linear)
    )
    picture = graded(grader, source, read_recipe("kunet-fast"), assets, RNG(3))
    middle = (picture.clean.max(-1) > 0.2) & (picture.clean.max(-1) < 0.7)
    ratios = (
        picture.nits[middle] @ (0.2627, 0.678, 0.0593) / (203 * picture.clean[middle] ** 2.4 @ (0.2126, 0.7152, 0.0722))
    )
    assert np.median(ratios) == pytest.approx(1, abs=0.05)


def test_a_cube_grades_as_its_table_says_and_a_damaged_one_is_named(assets, tmp_path):
    pq = np.float32([[0.75, 0.5, 0.25]])
    np.testing.assert_allclose(
        graders.through_cube(np.float32(nits(pq)), assets.cubes[0]), [[1, 4 / 9, 1 / 9]], atol=1e-3
    )
    (tmp_path / "cut.cube").write_text("LUT_3D_SIZE 5\n0 0 0\n")
    with pytest.raises(hdrtv.InputError, match=r"cut\.cube"):
        find_assets(tmp_path, read_recipe("kunet-fast"))


def test_text_is_drawn_only_in_the_scripts_that_a_font_has(assets):
    if not assets.fonts.files:
        unavailable("the DejaVu fonts")
    letters = "".join(assets.fonts.pen(RNG(seed)).letters(3) for seed in range(200))
    scripts = {unicodedata.name(letter).split()[0] for letter in letters}
    assert {"LATIN", "CYRILLIC", "GREEK"} <= scripts and not {"CJK", "HANGUL", "DEVANAGARI"} & scripts


def test_the_regions_are_around_what_was_drawn(assets):
    found = [region_example(None, 128, assets, RNG(seed)) for seed in range(30)]  # Cards have no other highlights.
    cells, regions = (np.array([each[name] for each in found]) for name in ("cells", "region"))
    bright = cells[:, 0].reshape(30, 32, 2, 80, 2).max((2, 4)) > 0.85 * 255
    assert bright.mean() > 0.03 and (regions[bright] > 0).mean() > 0.99
    assert (regions > 0).mean() < 3 * bright.mean()


def test_coding_does_more_damage_than_subsampling_and_neither_shifts_colours():
    clean = np.float32(pair()[0] / 255)
    plain, coded = (
        np.array([damage.delivered(clean, share, RNG(seed)) - clean for seed in range(6)]) for share in (0, 1)
    )
    assert 0 < plain.std() < 0.7 * coded.std() < 0.04
    assert np.abs(coded.mean((0, 1, 2))).max() < 0.004


def test_a_group_is_held_out_whole(tmp_path):
    exr_folders(tmp_path)
    (tmp_path / "manifest.csv").write_text("Scenes\r\nFile;Group\r\npairs\\a.exr;room\r\nscene/c.exr;room\r\n")
    assert [sorted(each.shot.name for each in side) for side in split(find_sources(tmp_path), ["a"])] == [
        ["b", "d"],
        ["a", "c"],
    ]


@pytest.mark.parametrize(
    ("switch", "unused"),
    [
        ({}, set()),
        ({"x": False}, {"gain"}),
        ({"y": False}, {"offset"}),
        ({"plain_skip": True}, {"denoise", "tone", "refine"}),
        ({"kic_dm": False}, {"denoise", "tone"}),
        ({"kic_f": False}, set()),
    ],
)
def test_each_ablation_switch_takes_out_its_part(switch, unused):
    torch.manual_seed(0)  # With some weights, so narrow a network is dead and gives a constant.
    whole, ablated, picture = KUNet(4), KUNet(4, parts=replace(Parts(), **switch)), torch.rand(1, 3, 8, 8)
    ablated.load_state_dict(whole.state_dict())
    ablated(picture).sum().backward()
    idle = [name.split(".") for name, parameter in ablated.named_parameters() if parameter.grad is None]
    assert {name[2] if name[0] == "connections" else name[0] for name in idle} == unused
    assert torch.equal(ablated(picture), whole(picture)) == (not switch)


def test_the_loss_is_delta_e_itp():
    first, second = RNG(0).uniform(0.05, 0.75, (2, 200, 3))
    expected = colour.difference.delta_E_ITP(colour.RGB_to_ICtCp(nits(first)), colour.RGB_to_ICtCp(nits(second)))
    np.testing.assert_allclose(delta_e_itp(*(torch.tensor(pq).float() for pq in (first, second))), expected, atol=0.1)


@pytest.mark.parametrize(("level", "weight"), [(0.82, 0.1), (0.84, 1.1)])
def test_the_mask_loss_weighs_bright_pixels(level, weight):
    loss = mask_loss([torch.full((5, 3), 0.5)] * 4, torch.zeros(5, 3), torch.full((5, 3), level))
    assert float(loss) == pytest.approx(0.01 * 4 * 0.5 * weight)


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "r.toml").write_bytes(b'\xef\xbb\xbf# caf\xc3\xa9\r\ntask = "ntire"\r\nsteps = 7\r\n\r\n')
    assert read_recipe(str(tmp_path / "r.toml")) == replace(read_recipe("ntire"), steps=7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stpes = 3", "unknown key 'stpes'"),
        ("steps = 0", "steps must be a whole number"),
        ('learning_rate = "fast"', "learning_rate must be a number"),
        ("crop_size = 10", "multiple of 8"),
        ("mix = {sepia = 1}", "aces1"),
        ('task = "best"', "task must be one of"),
        ("kic_f = false", "are for the tasks kunet"),
        ("steps = ", "not TOML"),
    ],
)
def test_a_wrong_recipe_names_the_key(tmp_path, text, words):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(hdrtv.InputError, match=rf"r\.toml.*{words}"):
        read_recipe(str(tmp_path / "r.toml"))
