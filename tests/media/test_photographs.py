"""HEIC and AVIF as libheif and libavif write them, gain maps, and premultiplied alpha."""

import io
import struct

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

import hdrtv
from hdrtv.media.syntax import mp4
from tests.tools import ffmpeg, read_frames


def scene(width=203, height=141, channels=3):
    """Smooth, and unlike itself under every flip and turn."""
    y, x = np.mgrid[:height, :width]
    planes = [30 + 200 * x / width, 30 + 200 * y / height, 128 + 90 * np.sin((x + 2 * y) / 60), 255 * x / width]
    return np.stack(planes[:channels], -1).astype(np.uint8)


def converted(path, **options):
    output = path.with_name(f"{path.name}.out.png")
    hdrtv.convert(path, output, model="direct", overwrite=True, **options)
    return cv2.imread(str(output), cv2.IMREAD_UNCHANGED).astype(float) / 65535


def assert_converts_like(path, picture):
    picture.save(twin := path.with_name("twin.png"), exif=b"", icc_profile=None)
    found, expected = converted(path), converted(twin, source_transfer="srgb")
    assert found.shape == expected.shape
    assert np.abs(found - expected).mean() < 0.004  # Lossy 4:2:0 against the picture that went into it.


def save_heic(path, picture, **options):
    pillow_heif.from_pillow(picture).save(path, quality=95, **options)
    return path


@pytest.mark.parametrize("turn", range(1, 9))
def test_a_tiled_heic_is_converted_whole_and_upright(tmp_path, turn):
    picture = Image.fromarray(scene())
    picture.getexif()[0x112] = turn
    picture.info["exif"] = picture.getexif().tobytes()
    heif = pillow_heif.from_bytes("RGB", picture.size, picture.tobytes())
    heif.save(tmp_path / "in.heic", quality=95, tile_size=64, exif=picture.info["exif"])
    assert b"grid" in (tmp_path / "in.heic").read_bytes()
    assert_converts_like(tmp_path / "in.heic", ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("name", ["in.heic", "in.HEIF", "in.jpg", "in.avif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_heif_keeps_its_size_and_its_alpha_under_any_name(tmp_path, name, channels):
    picture, path = Image.fromarray(scene(channels=channels)), tmp_path / name
    picture.save(path, quality=95) if name == "in.avif" else save_heic(path, picture)
    assert_converts_like(path, picture)


def test_a_heic_is_read_by_its_profile(tmp_path):
    picture = Image.fromarray(scene())
    picture.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    with pytest.raises(hdrtv.InputError, match="ICC profile"):
        converted(save_heic(tmp_path / "in.heic", picture))


def test_a_heic_in_pq_is_refused(tmp_path):
    tags = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    with pytest.raises(hdrtv.InputError, match="already HDR"):
        converted(save_heic(tmp_path / "in.heic", Image.fromarray(scene()), save_nclx_profile=True, **tags))


def test_a_broken_heic_gives_an_error_or_a_picture(tmp_path):
    whole, rng = (
        save_heic(tmp_path / "in.heic", Image.fromarray(scene()), tile_size=64).read_bytes(),
        np.random.default_rng(0),
    )
    (tmp_path / "in.heic").write_bytes(whole[:-200])
    with pytest.raises(hdrtv.InputError, match="cut short"):
        converted(tmp_path / "in.heic")
    for at in rng.integers(12, whole.index(b"mdat"), 80):
        (tmp_path / "in.heic").write_bytes(whole[:at] + bytes([rng.integers(256)]) + whole[at + 1 :])
        try:
            assert converted(tmp_path / "in.heic").ndim == 3
        except hdrtv.InputError as error:
            assert "in.heic" in str(error)


def jpeg(xmp=b""):
    Image.fromarray(scene()).save(file := io.BytesIO(), "JPEG", xmp=xmp)
    return file.getvalue()


@pytest.mark.parametrize("mark", [b"http://ns.adobe.com/hdr-gain-map/1.0/", b"http://ns.apple.com/HDRGainMap/1.0/"])
def test_a_jpeg_with_a_gain_map_is_refused(tmp_path, mark):
    (path := tmp_path / "in.jpg").write_bytes(jpeg(mark) + jpeg(mark))
    with pytest.raises(hdrtv.InputError, match=r"already HDR \(it has a gain map"):
        converted(path)
    assert converted(path, source_transfer="srgb").shape == (141, 203, 3)
    path.write_bytes(jpeg(mark) + jpeg())  # An editor dropped the map, and a depth map is none.
    assert converted(path).shape == (141, 203, 3)


def test_a_heic_with_a_gain_map_is_refused(tmp_path):
    path, alpha = save_heic(tmp_path / "in.heic", Image.fromarray(scene(channels=4))), b"urn:mpeg:hevc:2015:auxid:1"
    path.write_bytes(path.read_bytes().replace(alpha, b"urn:photo:aux:hdrgainmap".ljust(len(alpha), b"\0")))
    with pytest.raises(hdrtv.InputError, match="gain map"):
        converted(path)


def premultiplied(rgba, matte=0):
    coverage = rgba[..., 3:] / 255
    return np.dstack([np.rint(rgba[..., :3] * coverage + matte * (1 - coverage)).astype(np.uint8), rgba[..., 3]])


def test_a_premultiplied_tiff_keeps_its_colours_with_its_alpha(tmp_path):
    rgba = scene(channels=4)
    Image.fromarray(rgba).save(tmp_path / "straight.tif")
    Image.fromarray(premultiplied(rgba)).save(path := tmp_path / "in.tif")
    tag = struct.pack("<HHI", 338, 3, 1)
    path.write_bytes(path.read_bytes().replace(tag + b"\2", tag + b"\1"))
    assert np.abs(converted(path) - converted(tmp_path / "straight.tif"))[:, 100:].max() < 0.01


@pytest.mark.parametrize(("mode", "matte"), [(0x102, 0), (0x101, 255)])
def test_quicktime_that_declares_premultiplied_alpha_is_not_multiplied_again(convert, tmp_path, mode, matte):
    rgba = scene(64, 48, 4)
    for name, picture in (("straight", rgba), ("in", premultiplied(rgba, matte))):
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
        ffmpeg("-i", tmp_path / f"{name}.png", "-c:v", "qtrle", tmp_path / f"{name}.mov")
    with mp4.editing_movie(tmp_path / "in.mov") as movie:
        header = movie.at(b"trak", b"mdia", b"minf", b"vmhd")
        header.data = header.data[:4] + mode.to_bytes(2) + header.data[6:]
    [found], [expected] = (read_frames(convert(tmp_path / f"{name}.mov")[0]) for name in ("in", "straight"))
    assert np.abs(found[0] - expected[0]).mean() < 1.5
    assert av.open(str(tmp_path / "in.mov")).streams.video[0].format.name == "argb"
