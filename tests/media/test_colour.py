import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

import hdrtv
from harness.pictures import nits
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.media.read.source import probe
from hdrtv.media.syntax.icc import read_profile
from hdrtv.options import Reading
from tests.conversion.test_cases import BT709, BT2020, PAL
from tests.tools import ffmpeg, patch_codes, read_frames

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize(
    "pixel_format",
    [
        "yuv410p",
        "yuv411p",
        "yuv440p",
        "yuv444p16le",
        "yuv422p12be",
        "yuv420p9le",
        "nv12",
        "uyvy422",
        "yuva420p",
        "gbrp12le",
        "bgra",
        "rgb48be",
    ],
)
def test_every_way_of_storing_samples(cases, convert, tmp_path, pixel_format):
    rgb = "r" in pixel_format
    source = cases / ("colour_rgb.mov" if rgb else "colour_709.mp4")
    ffmpeg("-i", source, "-frames:v", "1", "-pix_fmt", pixel_format, "-c:v", "rawvideo", tmp_path / "in.nut")
    path, _ = convert(tmp_path / "in.nut", source_matrix="bt709")
    assert np.abs(patch_codes(read_frames(path)[0]) - BT709).max() <= 2


@pytest.mark.parametrize("pixel_format", ["bgr24", "pal8"])
def test_rows_stored_from_the_bottom_up(convert, tmp_path, pixel_format):
    picture = Image.fromarray(np.uint8([[0] * 32] * 16 + [[255] * 32] * 16)).convert(
        "RGB" if pixel_format == "bgr24" else "P"
    )
    picture.save(tmp_path / "in.bmp")
    assert read_frames(convert(tmp_path / "in.bmp")[0])[0][0][[0, -1], 0].tolist() == [64, 573]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("colour_601_pal.mp4", {"source_primaries": "bt709"}, BT709),
        ("colour_709.mp4", {"source_primaries": "bt601-625"}, PAL),
        ("colour_709.mp4", {"source_primaries": "BT2020"}, BT2020),
    ],
)
def test_the_user_overrules_the_primaries(cases, convert, name, options, expected):
    assert np.abs(patch_codes(read_frames(convert(cases / name, **options)[0])[0]) - expected).max() <= 2


def test_the_user_overrules_wrong_tags(cases, convert, tmp_path):
    lies = "h264_metadata=matrix_coefficients=6:video_full_range_flag=1:transfer_characteristics=16"
    ffmpeg("-i", cases / "colour_709.mp4", "-c", "copy", "-bsf:v", lies, tmp_path / "in.ts")
    path, _ = convert(tmp_path / "in.ts", source_matrix="bt709", source_range="limited", source_transfer="bt1886")
    assert np.abs(patch_codes(read_frames(path)[0]) - BT709).max() <= 1


@pytest.mark.parametrize(("location", "origin"), [("left", (0, 0.5)), ("center", (0.5, 0.5)), ("topleft", (0, 0))])
def test_siting_is_read_from_the_stream(cases, tmp_path, location, origin):
    ffmpeg("-i", cases / "colour_709.mp4", "-chroma_sample_location", location, tmp_path / "in.mp4")
    assert probe(tmp_path / "in.mp4", Reading()).format.chroma_origin == origin


def test_hdr_that_only_its_metadata_gives_away(cases, convert, tmp_path):
    untag = "hevc_metadata=transfer_characteristics=2:colour_primaries=2:matrix_coefficients=2"
    ffmpeg("-i", cases / "hdr_pq.mkv", "-c", "copy", "-bsf:v", untag, tmp_path / "in.hevc")
    with pytest.raises(hdrtv.InputError, match="already HDR"):
        convert(tmp_path / "in.hevc")


def test_hdr_that_starts_part_of_the_way_through(cases, convert, tmp_path):
    parts = [
        ffmpeg("-i", cases / name, "-c", "copy", "-f", "hevc", "-") for name in ("colour_709_10bit.mkv", "hdr_pq.mkv")
    ]
    (tmp_path / "in.hevc").write_bytes(b"".join(parts))
    with pytest.raises(hdrtv.InputError, match="already HDR"):
        convert(tmp_path / "in.hevc")


def srgb_tags():
    chunks, exif = PngImagePlugin.PngInfo(), Image.Exif()
    chunks.add(b"sRGB", b"\0")
    exif.get_ifd(0x8769)[0xA001] = 1
    profiled = [(suffix, {"icc_profile": SRGB_PROFILE}) for suffix in (".png", ".jpg", ".tif")]
    return [(".png", {"pnginfo": chunks}), (".jpg", {"exif": exif}), *profiled]


@pytest.mark.parametrize(("suffix", "tags"), [*srgb_tags(), (".jpg", {})])
def test_pictures_tagged_srgb_are_read_as_srgb(convert, tmp_path, suffix, tags):
    Image.new("RGB", (16, 16), (64, 64, 64)).save(tmp_path / f"in{suffix}", **tags)
    found = nits(cv2.imread(str(convert(tmp_path / f"in{suffix}", ".png")[0]), cv2.IMREAD_UNCHANGED) / 65535)
    np.testing.assert_allclose(found, 203 * (0.05127 if tags else (64 / 255) ** 2.4), rtol=0.005)


def with_colorants(red, green, blue):
    profile = bytearray(SRGB_PROFILE)
    for name, xyz in ((b"rXYZ", red), (b"gXYZ", green), (b"bXYZ", blue)):
        start = int.from_bytes(profile[profile.index(name) + 4 :][:4])
        profile[start + 8 : start + 20] = struct.pack(">3i", *(round(65536 * value) for value in xyz))
    return bytes(profile)


def test_other_profiles_are_recognised_or_refused(convert, tmp_path):
    display_p3 = with_colorants((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))
    assert read_profile(display_p3) == (Primaries.P3_D65, Transfer.SRGB, None)
    prophoto = with_colorants((0.7977, 0.2880, 0), (0.1352, 0.7119, 0), (0.0313, 0.0001, 0.8249))
    Image.new("RGB", (16, 16)).save(tmp_path / "in.png", icc_profile=prophoto)
    with pytest.raises(hdrtv.InputError, match=r"ICC profile .* --source-primaries"):
        convert(tmp_path / "in.png", ".png")
    assert all(read_profile(SRGB_PROFILE[:length])[2] is None for length in range(0, len(SRGB_PROFILE), 7))
