import av
import colour
import cv2
import numpy as np
import OpenEXR
import pytest
import torch

import hdrtv
from harness.decoded import decoded_peak_nits
from harness.pictures import direct_pq, lamp_picture, nits
from harness.seeded import lively_state
from tests.conftest import need
from tests.conversion.test_cases import BT709
from tests.conversion.test_hdr10_file import assert_hdr10
from tests.tools import ffmpeg, ffprobe, patch_codes, read_frames

CODECS = [
    ("hevc", ".mov", "hevc", "Main 10"),
    ("av1", ".mkv", "av1", "Main"),
    ("av1", ".mp4", "av1", "Main"),
    ("prores", ".mov", "prores", "HQ"),
    ("prores4444", ".mov", "prores", "4444"),
    ("ffv1", ".mkv", "ffv1", None),
]


@pytest.mark.parametrize(("codec", "suffix", "name", "profile"), CODECS)
def test_every_codec_has_the_picture_the_tags_and_the_metadata(cases, convert, codec, suffix, name, profile):
    path, result = convert(cases / "colour_709.mp4", suffix, codec=codec)
    stream = ffprobe(path, "-show_streams")["streams"][0]
    found = [
        stream.get(key)
        for key in ("codec_name", "profile", "color_primaries", "color_transfer", "color_space", "color_range")
    ]
    assert found == [name, profile, "bt2020", "smpte2084", "bt2020nc", "tv"]
    assert "420" not in stream["pix_fmt"] or stream["chroma_location"] == "topleft"
    assert_hdr10(stream["side_data_list"], result, 1000)
    frames = read_frames(path)
    assert len(frames) == 5
    assert np.abs(patch_codes(frames[-1][:3]) / (4 if codec == "prores4444" else 1) - BT709).max() <= 2


def test_av1s_bitstream_has_the_metadata_too(cases, convert, tmp_path):
    path, result = convert(cases / "colour_709.mp4", codec="av1")
    ffmpeg("-i", path, "-c", "copy", tmp_path / "bare.ivf")
    side_data = ffprobe(tmp_path / "bare.ivf", "-show_frames")["frames"][0]["side_data_list"]
    assert_hdr10(side_data, result, 1000)


@pytest.mark.parametrize(
    ("stored", "codec", "expected"),
    [
        ("420", "ffv1", "420"),
        ("411", "ffv1", "422"),
        ("422", "ffv1", "422"),
        ("444", "ffv1", "444"),
        ("422", "prores", "422"),
        ("444", "prores4444", "444"),
    ],
)
def test_full_chroma_is_kept_where_the_codec_has_it(convert, tmp_path, stored, codec, expected):
    lines = (
        f"nullsrc=s=64x64:d=0.04,format=yuv{stored}p,geq=lum=128:cb='100+60*mod(Y,2)':cr='100+60*mod(X,2)':i=nearest"
    )
    ffmpeg("-f", "lavfi", "-i", lines, "-c:v", "ffv1", tmp_path / "in.mkv")
    path, _ = convert(tmp_path / "in.mkv", ".mkv" if codec == "ffv1" else ".mov", codec=codec)
    with av.open(str(path)) as container:
        assert expected in container.streams.video[0].format.name
    _, blue, red = read_frames(path)[0][:3]
    assert expected == "420" or np.abs(np.diff(blue[8:-8, 8])).min() > 30
    assert expected != "444" or np.abs(np.diff(red[8, 8:-8])).min() > 30


@pytest.mark.parametrize(("codec", "suffix"), [("hevc", ".mkv"), ("prores", ".mov")])
def test_hlg_matches_an_independent_hlg_master(cases, convert, codec, suffix):
    path, result = convert(cases / "colour_709.mp4", suffix, codec=codec, transfer="hlg")
    assert np.abs(patch_codes(read_frames(path)[0]) - patch_codes(read_frames(cases / "hdr_hlg.mp4")[0])).max() <= 2
    stream = ffprobe(path, "-show_streams")["streams"][0]
    assert (stream["color_transfer"], stream.get("side_data_list"), result.max_cll) == ("arib-std-b67", None, 203)


def read_picture(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1] / 65535


@pytest.mark.parametrize("model", ["kunet-fast", "network"])
def test_hlg_shows_the_same_light_as_pq(convert, tmp_path, model):
    cv2.imwrite(str(tmp_path / "in.png"), np.uint8(255 * lamp_picture()[40:160, 320:480, ::-1]))
    if model == "network":
        state = lively_state("image", width=8)
        state["conv_last.weight"] /= 3
        torch.save(state, model := tmp_path / "w.pth")
    pq, hlg = (
        read_picture(convert(tmp_path / "in.png", ".png", model=model, transfer=each)[0]) for each in ("pq", "hlg")
    )
    np.testing.assert_allclose(colour.models.eotf_BT2100_HLG(hlg, L_W=1000), nits(pq), rtol=0.06, atol=0.05)


def test_the_gamut_option_sets_the_display_and_limits_the_picture(cases, convert):
    source = cases / "picture_saturated_edges.mkv"
    for gamut, inside_p3 in (("p3", True), ("bt2020", False)):
        path, result = convert(source, codec="ffv1", gamut=gamut, source_primaries="bt2020")
        rgb = colour.YCbCr_to_RGB(
            np.stack(read_frames(path)[0], -1), colour.WEIGHTS_YCBCR["ITU-R BT.2020"], 10, True, True
        )
        p3 = colour.RGB_to_RGB(nits(rgb.clip(0, 1)), "ITU-R BT.2020", "P3-D65", None)
        assert ((p3.min(-1) > -0.02 * p3.max(-1)).all(), result.mastering_primaries.startswith(gamut)) == (
            inside_p3,
            True,
        )


def test_tiff_and_exr_hold_the_same_picture(convert, tmp_path):
    rgb = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in" / "a.png"), rgb[..., ::-1])
    expected = direct_pq(rgb / 255)
    np.testing.assert_allclose(read_picture(convert(tmp_path / "in" / "a.png", ".tif")[0]), expected, atol=1 / 876)
    exr = OpenEXR.File(str(convert(tmp_path / "in", "", picture_format="exr")[0] / "a.exr"))
    np.testing.assert_allclose(203 * exr.channels()["RGB"].pixels, nits(expected), rtol=0.01, atol=1e-3)
    assert exr.header()["whiteLuminance"] == 203
    np.testing.assert_allclose(np.ravel(exr.header()["chromaticities"])[:2], (0.708, 0.292), rtol=1e-6)


def test_encoder_parameters_take_effect(cases, convert):
    path, _ = convert(cases / "time_23976.mkv", encoder_params="keyint=8:min-keyint=8:no-scenecut")
    assert sum(frame["key_frame"] for frame in ffprobe(path, "-show_frames")["frames"]) == 6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoder_params": "keyitn=8"}, "keyitn"),
        ({"encoder_params": "max-cll=1,1"}, "cannot set max-cll"),
        ({"encoder_params": "nonsense=1", "codec": "av1"}, "nonsense"),
        ({"encoder_params": "nonsense=1", "codec": "ffv1"}, "nonsense"),
        ({"codec": "prores"}, r"goes in \.mov"),
    ],
)
def test_what_an_encoder_cannot_do_is_refused(cases, convert, options, words):
    with pytest.raises(hdrtv.SettingError, match=words):
        convert(cases / "colour_709.mp4", on_progress=pytest.fail, **options)


@pytest.mark.parametrize("name", ["carphone_pristine.mp4", "ferris.mp4"])
def test_decoded_peaks_stay_near_maxcll(shared, convert, name):
    need("ffmpeg")
    for options, limit in (({}, 1.1), ({"lossless": False, "preset": "medium"}, 1.25)):
        path, result = convert(shared / "data" / "clips" / name, model="kunet-fast", duration=1, **options)
        assert 0.2 < decoded_peak_nits(path) / result.max_cll <= limit
