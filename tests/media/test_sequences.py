import numpy as np
import pytest

import hdrtv
from tests.tools import ffmpeg, frame_times, read_frames


def write_sequence(folder, name="shot_v2.%d.png", *options):
    folder.mkdir(exist_ok=True)
    rising = "nullsrc=s=32x32:d=0.2,format=gbrp,geq=r='50*N':g='50*N':b='50*N'"
    ffmpeg("-f", "lavfi", "-i", rising, "-start_number", "8", *options, folder / name)
    return folder


@pytest.mark.parametrize(
    ("name", "pixel_format"),
    [("%d.png", "rgb24"), ("a.%04d.tif", "rgb48le"), ("a_%07d.dpx", "gbrp10le"), ("A%d.JPG", "yuvj444p")],
)
@pytest.mark.parametrize("by_pattern", [False, True])
def test_numbered_pictures_become_video_in_numeric_order(convert, tmp_path, name, pixel_format, by_pattern):
    folder = write_sequence(tmp_path / "in", name, "-pix_fmt", pixel_format)
    path, _ = convert(folder / name if by_pattern else folder, ".mp4", fps="23.976")
    np.testing.assert_allclose(frame_times(path), np.arange(5) * 1001 / 24000, atol=1e-9)
    np.testing.assert_allclose([planes[0][0, 0] for planes in read_frames(path)], [64, 269, 382, 460, 520], atol=1)


def test_a_sequence_needs_its_rate_and_one_name(convert, tmp_path):
    folder = write_sequence(tmp_path / "in")
    with pytest.raises(hdrtv.SettingError, match="--fps"):
        convert(folder)
    assert convert(folder, fps=25, start=0.08, duration=0.08)[1].frames == 2
    write_sequence(folder, "other.%d.png")
    with pytest.raises(hdrtv.InputError, match=r"several sequences; name one, such as .*other\.%d\.png"):
        convert(folder, fps=25)


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:70])])
def test_a_missing_or_broken_frame_is_damage(convert, tmp_path, spoil):
    folder = write_sequence(tmp_path / "in")
    spoil(folder / "shot_v2.10.png")
    with pytest.raises(hdrtv.InputError, match="10"):
        convert(folder, fps=25)
    path, result = convert(folder, fps=25, salvage=True)
    assert frame_times(path) == pytest.approx([0, 0.04, 0.12, 0.16])
    assert any(notice.startswith("damage") and "10" in notice for notice in result.notices)
