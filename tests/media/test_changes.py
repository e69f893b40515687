"""Nothing is forced into the first frame's format, and only what was meant to be seen is shown."""

import struct
import subprocess

import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image

import hdrtv
from tests.conftest import need
from tests.tools import ffmpeg, ffprobe, read_frames

X264 = ["-c:v", "libx264", "-preset", "ultrafast", "-qp", 0, "-colorspace", "bt709"]


def part(picture, *options):
    return ffmpeg("-f", "lavfi", "-i", picture, "-frames:v", 3, *options, "-f", "mpegts", "-")


@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
def test_each_part_converts_as_it_would_alone(convert, tmp_path, engine):
    x265 = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none"]
    parts = [
        part("testsrc2=s=64x48", *x265, "-pix_fmt", layout) for layout in ("gray", "yuv420p", "yuv444p10le", "gbrp")
    ]
    alone = []
    for data in (*parts, b"".join(parts)):
        (tmp_path / "in.ts").write_bytes(data)
        alone.append(read_frames(convert(tmp_path / "in.ts", **engine)[0]))
    np.testing.assert_equal(alone[-1], [frame for frames in alone[:-1] for frame in frames])


def test_a_small_slate_does_not_shrink_the_film(convert, tmp_path):
    (tmp_path / "in.ts").write_bytes(part("color=gray:s=64x36", *X264) + part("testsrc2=s=256x144", *X264))
    assert {frame[0].shape for frame in read_frames(convert(tmp_path / "in.ts")[0])} == {(144, 256)}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_a_switch_of_aspect_gets_bars_from_its_first_frame(convert, tmp_path, codec, order):
    parts = [part("color=white:s=160x128", "-aspect", ratio, "-c:v", codec, "-bf", 2) for ratio in ("16:9", "4:3")]
    (tmp_path / "in.ts").write_bytes(b"".join(parts[::order]))
    path, _ = convert(tmp_path / "in.ts")
    assert [(luma[64] > 300).sum() for luma, _, _ in read_frames(path)] == ([160] * 3 + [120] * 3)[::order]
    assert ffprobe(path, "-show_streams")["streams"][0]["display_aspect_ratio"] == "16:9"


def test_each_numbered_picture_has_its_own_colour_and_turn(convert, tmp_path):
    (folder := tmp_path / "in").mkdir()
    picture, upside_down = Image.new("RGB", (32, 32), (200, 40, 40)), Image.Exif()
    picture.paste("white", (0, 0, 32, 16))
    upside_down[0x112] = 3
    picture.convert("L").save(folder / "1.jpg")
    picture.save(folder / "2.jpg")
    picture.rotate(180).save(folder / "3.jpg", exif=upside_down)
    grey, colour, turned = read_frames(convert(folder, fps=25)[0])
    assert (grey[2] == 512).all() and colour[2].max() > 570
    np.testing.assert_allclose(turned[0], colour[0], atol=6)  # Each JPEG has its own errors.


@pytest.mark.parametrize("margins", [(0, 22, 0, 22), (4, 2, 10, 6), (3, 5, 1, 1)])
def test_matroskas_cropping_is_applied(convert, tmp_path, margins):
    need("mkvmerge")
    left, top, right, bottom = margins
    picture = f"color=white:s=64x48,format=yuv444p,pad={64 + left + right}:{48 + top + bottom}:{left}:{top},setsar=1"
    ffmpeg("-f", "lavfi", "-i", picture, "-frames:v", 2, *X264, "-pix_fmt", "yuv420p", tmp_path / "whole.mkv")
    cropping = ["--cropping", f"0:{left},{top},{right},{bottom}", "--display-dimensions", "0:64x48"]
    subprocess.run(["mkvmerge", "-q", "-o", tmp_path / "in.mkv", *cropping, tmp_path / "whole.mkv"], check=True)
    path, _ = convert(tmp_path / "in.mkv")
    np.testing.assert_array_equal(read_frames(path)[0][0], np.full((48, 64), 573))
    assert ffprobe(path, "-show_streams")["streams"][0]["display_aspect_ratio"] == "4:3"


def test_a_clean_aperture_is_applied(convert, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=white:s=64x32,pad=80:48:8:8", "-frames:v", 1, *X264, tmp_path / "in.mov")
    data = bytearray((tmp_path / "in.mov").read_bytes())
    movie = data.rfind(b"moov")
    entry = data.index(b"stsd", movie) + 12
    for at in (entry, *(data.index(kind, movie) - 4 for kind in b"moov trak mdia minf stbl stsd".split())):
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + 40).to_bytes(4)
    data[entry + 86 : entry + 86] = struct.pack(">I4s8I", 40, b"clap", 64, 1, 32, 1, 0, 1, 0, 1)
    (tmp_path / "in.mov").write_bytes(data)
    np.testing.assert_array_equal(read_frames(convert(tmp_path / "in.mov")[0])[0][0], np.full((32, 64), 573))


@pytest.mark.parametrize("name", ["in.mxf", "in.mov"])
def test_the_blanking_lines_of_d10_are_cut_and_its_shape_kept(convert, tmp_path, name):
    coding = ["-c:v", "mpeg2video", "-pix_fmt", "yuv422p", "-g", 1, "-aspect", "4:3", "-q:v", 2]
    ffmpeg("-f", "lavfi", "-i", "color=white:s=720x576,pad=720:608:0:32", "-frames:v", 1, *coding, tmp_path / name)
    path, _ = convert(tmp_path / name, ".y4m")
    np.testing.assert_array_equal(read_frames(path)[0][0], np.full((576, 720), 573))
    assert ffprobe(path, "-show_streams")["streams"][0]["display_aspect_ratio"] == "4:3"


def test_a_long_thin_picture_is_padded_for_hevc(convert, tmp_path):
    Image.new("RGB", (16, 4400)).save(tmp_path / "in.png")
    assert read_frames(convert(tmp_path / "in.png")[0])[0][0].shape == (4400, 32)


@pytest.mark.parametrize("code", [1, 3, 13])
def test_log_dpx_is_refused_even_in_the_middle_of_a_sequence(convert, tmp_path, code):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=32x32", "-frames:v", 3, "-pix_fmt", "gbrp10le", tmp_path / "%d.dpx")
    with (tmp_path / "2.dpx").open("r+b") as file:
        file.seek(801)
        file.write(bytes([code]))
    with pytest.raises(hdrtv.InputError, match=r"2\.dpx is .* DPX, and not SDR video"):
        convert(tmp_path / "%d.dpx", fps=25)
    assert convert(tmp_path / "2.dpx", ".png", source_transfer="bt1886")[1].frames == 1


@pytest.fixture
def veiled(tmp_path):
    """White, whose thirds are hidden, half covered and opaque."""
    pixels = np.full((32, 96, 4), 255, np.uint8)
    pixels[..., 3] = np.repeat([0, 128, 255], 32)
    Image.fromarray(pixels).save(tmp_path / "veiled.png")
    return tmp_path / "veiled.png"


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("in.webm", ["-c:v", "libvpx-vp9", "-lossless", 1]),
        ("in.webm", ["-c:v", "libvpx", "-auto-alt-ref", 0, "-b:v", "2M"]),
        ("in.mov", ["-c:v", "prores_ks", "-pix_fmt", "yuva444p10le"]),
        ("in.mov", ["-c:v", "qtrle"]),
        ("in.png", ["-pix_fmt", "ya8"]),
    ],
)
def test_a_picture_with_alpha_is_laid_over_black(convert, veiled, tmp_path, name, coding):
    ffmpeg("-i", veiled, *coding, tmp_path / name)
    path, result = convert(tmp_path / name)
    np.testing.assert_allclose(read_frames(path)[0][0][16, 16::32], [64, 429, 573], atol=3)  # 429 is a grey of 128.
    assert "alpha" in "".join(result.notices)


def test_alpha_travels_where_the_output_has_a_place_for_it(convert, veiled):
    picture = cv2.imread(str(convert(veiled, ".png")[0]), -1)[16, 16::32]
    assert picture[:, 3].tolist() == [0, 128 * 257, 65535] and picture[0, 0] == 0 < picture[1, 0] == picture[2, 0]
    light = OpenEXR.File(str(convert(veiled, ".exr")[0])).channels()["RGBA"].pixels[16, 16::32]
    np.testing.assert_allclose(light, np.repeat([[0], [0.5], [1]], 4, 1), atol=0.01)
    luma, _, _, alpha = read_frames(convert(veiled, ".mov", codec="prores4444")[0])[0]
    np.testing.assert_allclose([luma[16, 16::32] / 4, alpha[16, 16::32] / 16], [[64, 573, 573], [0, 128, 255]], atol=2)


def test_a_fourth_byte_that_is_only_padding_hides_nothing(convert, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=white@0:s=32x32:d=0.1,format=bgra", "-c:v", "rawvideo", tmp_path / "in.avi")
    assert (read_frames(convert(tmp_path / "in.avi")[0])[0][0] == 573).all()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_a_file_of_several_pictures_is_never_cut_to_one(convert, tmp_path, suffix):
    first, *others = (Image.new("RGB", (32, 32), (level,) * 3) for level in (0, 100, 200))
    first.save(source := tmp_path / f"in{suffix}", save_all=True, append_images=others, duration=40)
    with pytest.raises(hdrtv.HdrtvError, match="animated"):
        convert(source, ".png")
    if suffix == ".png":
        assert convert(source)[1].frames == 3
