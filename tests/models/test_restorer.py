"""What a user gets from `--model kunet`, on a scene that it was not trained on."""

import numpy as np
import pytest

import hdrtv
from harness.pictures import CODE, lamp_picture, real_picture, to_pq
from harness.restoration import CODINGS, coded, converted, damage, grain_kept, shrunk
from tests.conftest import ROOM_SDR, need


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    need("ffmpeg")
    return shrunk(ROOM_SDR, tmp_path_factory.mktemp("restorer") / "clean.mkv", 6)


@pytest.mark.parametrize(
    ("coding", "options"),
    [
        ("H.264, CRF 28", {}),
        ("HEVC, CRF 28", {"look": "youtube"}),
        ("MPEG-2, quantiser 6", {"midtones": 0.5, "saturation": 1.2}),
    ],
)
def test_it_mends_coded_video_under_any_look_or_trim_and_adds_no_flicker(clean, coding, options):
    source, truth = (
        coded(clean, clean.with_name("coded.mkv"), CODINGS[coding]),
        converted(clean, "kunet-fast", **options),
    )
    fast, ours = (damage(converted(source, model, **options), truth) for model in ("kunet-fast", "kunet"))
    assert ours.delta_e < 0.97 * fast.delta_e
    assert ours.flicker <= fast.flicker


def test_it_keeps_the_grain_of_a_clean_source(clean):
    assert grain_kept(clean, "kunet", 6) == pytest.approx(1, abs=0.05)


def test_it_smooths_the_bands_of_a_dark_ramp():
    ramp = np.tile(30 + np.arange(192) / 8, (48, 1))[..., None] * [1, 0.9, 1.1] / 255
    ours, fast = (np.abs(to_pq(ramp, model, bits=8) - to_pq(ramp)).mean() for model in ("kunet", "kunet-fast"))
    assert ours < 0.7 * fast


def test_it_keeps_flat_areas_black_and_greys_as_the_fast_model_has_them():
    picture = lamp_picture()[20:180, 304:464].mean(-1, keepdims=True).repeat(3, -1)
    picture[:32, :64], picture[96:, :64] = 0, 0.5
    ours, fast = (to_pq(picture, model, bits=8) for model in ("kunet", "kunet-fast"))
    assert ours[:26, :58].max() == 0
    assert np.ptp(ours, axis=-1).max() < 0.2 * CODE
    # To smooth a band, it may reach 32 pixels from an edge.
    assert np.abs(ours - fast)[128:, :32].max() < 0.05 * CODE < np.abs(ours - fast).max()


def test_a_strength_of_zero_leaves_the_source_unrestored():
    picture = real_picture()[:64, :96]
    np.testing.assert_array_equal(to_pq(picture, "kunet", strength=0.0), to_pq(picture, "direct"))


def test_it_takes_any_size():
    with hdrtv.Converter(model="kunet") as converter:
        for size in ((1, 1), (17, 35)):
            assert converter.convert(real_picture()[: size[0], : size[1]]).shape == (*size, 3)
