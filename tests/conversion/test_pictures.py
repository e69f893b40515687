import subprocess
import sys

import cv2
import numpy as np
import pytest

import hdrtv
from harness.pictures import CODE, direct_pq

RGB = np.random.default_rng(0).integers(0, 256, (21, 33, 3), np.uint8)


def write(path, rgb=RGB):
    path.parent.mkdir(exist_ok=True)
    assert cv2.imwrite(str(path), rgb[..., ::-1] if rgb.ndim == 3 else rgb)
    return path


def read(path):
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    assert picture.dtype == np.uint16
    return picture[..., ::-1] / 65535


DEEP = np.random.default_rng(1).integers(0, 65536, (21, 33, 3), np.uint16)


@pytest.mark.parametrize(
    ("name", "codes"),
    [("a.png", RGB), ("a.tif", RGB), ("a.bmp", RGB), ("a.png", DEEP), ("a.png", RGB[..., 0]), ("a%03d.PNG", RGB)],
)
def test_an_untagged_picture_is_a_bt709_frame(tmp_path, name, codes):
    hdrtv.convert(write(tmp_path / name, codes), tmp_path / "out.png", model="direct")
    rgb = np.broadcast_to(np.atleast_3d(codes / np.iinfo(codes.dtype).max), RGB.shape)
    assert np.abs(read(tmp_path / "out.png") - direct_pq(rgb)).max() < CODE


def test_our_own_pictures_are_tagged_and_so_refused(tmp_path):
    hdrtv.convert(write(tmp_path / "a.png"), tmp_path / "out.png")
    assert b"cICP\x09\x10\x00\x01" in (tmp_path / "out.png").read_bytes()
    with pytest.raises(hdrtv.InputError, match="already HDR"):
        hdrtv.convert(tmp_path / "out.png", tmp_path / "twice.png")


def test_a_folder_keeps_its_names_and_sizes(tmp_path):
    write(tmp_path / "in" / "one.v2.png")
    write(tmp_path / "in" / "two.jpg", RGB[:8, :10])
    (tmp_path / "in" / "notes.txt").write_text("not a picture")
    (tmp_path / "in" / "._one.v2.png").write_text("a resource fork")
    result = hdrtv.convert(tmp_path / "in", tmp_path / "out")
    shapes = {path.name: read(path).shape for path in (tmp_path / "out").iterdir()}
    assert shapes == {"one.v2.png": (21, 33, 3), "two.png": (8, 10, 3)}
    assert result.frames == 2
    assert any("skipped 1" in notice for notice in result.notices)


def test_one_bad_picture_leaves_no_folder(tmp_path):
    good = write(tmp_path / "in" / "a.png")
    (tmp_path / "in" / "b.png").write_bytes(good.read_bytes()[:900])
    with pytest.raises(hdrtv.InputError, match=r"b\.png"):
        hdrtv.convert(tmp_path / "in", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_folder_never_replaces_what_is_there_unasked(tmp_path):
    for name in ("in/a.png", "in/b.png", "out/b.png"):
        before = write(tmp_path / name).read_bytes()
    with pytest.raises(hdrtv.OutputError, match=r"b\.png already exists"):
        hdrtv.convert(tmp_path / "in", tmp_path / "out")
    with pytest.raises(hdrtv.OutputError, match="source itself"):
        hdrtv.convert(tmp_path / "out", tmp_path / "out", overwrite=True)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {"b.png": before}


def test_two_pictures_cannot_share_an_output(tmp_path):
    write(tmp_path / "in" / "a.png")
    write(tmp_path / "in" / "a.jpg")
    with pytest.raises(hdrtv.OutputError, match="would both become"):
        hdrtv.convert(tmp_path / "in", tmp_path / "out")


# The limits are what the model scores with `--graphics off`, rounded up.
@pytest.mark.parametrize(("name", "most", "most_in_highlights"), [("eval", 11.3, 37), ("renderings", 11.5, 28)])
def test_the_default_model_keeps_its_scores(shared, tmp_path, name, most, most_in_highlights):
    pairs = shared / "data" / name
    hdrtv.convert(pairs / "sdr", tmp_path / "out")
    table = subprocess.run(
        [sys.executable, shared / "score.py", pairs, tmp_path / "out"], capture_output=True, check=True
    )
    delta_e, highlights = map(float, table.stdout.splitlines()[-1].split()[1:3])
    assert delta_e <= most and highlights <= most_in_highlights
