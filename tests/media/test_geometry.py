import struct
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import hdrtv
from tests.tools import ffmpeg, ffprobe, read_frames


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_rotated_video_is_turned_once(cases, convert, suffix):
    path, _ = convert(cases / "geometry_rotated.mp4", suffix)
    assert read_frames(path)[0][0][[0, -1], 0].tolist() == [573, 64]  # White at the top left.
    with av.open(str(path)) as container:
        assert next(container.decode(video=0)).rotation == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_turn_and_mirror(convert, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    noise = np.random.default_rng(0).integers(90, 170, (21, 34, 3), np.uint8)
    for name, tags in (("turned.jpg", {"exif": exif}), ("plain.jpg", {})):
        Image.fromarray(noise).save(tmp_path / name, quality=95, subsampling="4:2:2", **tags)
    turned, plain = (
        cv2.imread(str(convert(tmp_path / name, ".png")[0]), -1).astype(int) for name in ("turned.jpg", "plain.jpg")
    )
    positions = Image.fromarray(np.arange(21 * 34, dtype=np.int32).reshape(21, 34))
    positions.info["exif"] = exif.tobytes()
    assert np.abs(turned - plain.reshape(-1, 3)[np.asarray(ImageOps.exif_transpose(positions))]).max() <= 2


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov", ".y4m"])
@pytest.mark.parametrize(
    ("name", "shape"), [("geometry_anamorphic.mp4", "16:9"), ("geometry_anamorphic_container.mkv", "4:1")]
)
def test_pixel_aspect_survives(cases, convert, suffix, name, shape):
    assert ffprobe(convert(cases / name, suffix)[0], "-show_streams")["streams"][0]["display_aspect_ratio"] == shape


def test_odd_sizes_are_padded_and_not_scaled(cases, convert):
    video = read_frames(convert(cases / "geometry_odd.webm")[0])[0][0]
    assert (video[-1] == video[-2]).all() and np.abs(video[:, -1] - video[:, -2]).max() <= 1
    assert np.argmax(video[10] > 200) == 41  # Where the second of four patches starts, in 161 columns.


def test_a_frame_of_another_shape_gets_bars_and_is_not_stretched(convert, tmp_path):
    parts = [
        ffmpeg("-f", "lavfi", "-i", f"color=white:s={size}:d=0.2", "-f", "h264", "-") for size in ("320x180", "120x90")
    ]
    (tmp_path / "in.h264").write_bytes(b"".join(parts))
    luma, blue, _ = read_frames(convert(tmp_path / "in.h264")[0])[-1]
    assert np.flatnonzero(luma[90] > 64)[[0, -1]].tolist() == [40, 279]
    assert (blue == 512).all()


def test_8k_converts(convert, tmp_path):
    ffmpeg(
        "-f", "lavfi", "-i", "color=white:s=8192x4320", "-frames:v", "1", "-preset", "ultrafast", tmp_path / "in.mp4"
    )
    assert convert(tmp_path / "in.mp4", ".y4m")[1].max_cll == 203


def test_a_huge_picture_is_refused_from_its_header(convert, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "in.png")
    data = bytearray((tmp_path / "in.png").read_bytes())
    data[16:24] = struct.pack(">2I", 12000, 12000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    (tmp_path / "in.png").write_bytes(data)
    (tmp_path / "in.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n")
    for name in ("in.png", "in.y4m"):
        with pytest.raises(hdrtv.InputError, match="the limit is 16384 a side"):
            convert(tmp_path / name)
