"""`audit --align` on pairs that FFmpeg has changed, and what it says of them."""

import numpy as np
import pytest
from PIL import Image

import hdrtv
from harness.pictures import real_picture
from tests.conftest import ROOM_HDR, SAMPLE
from tests.tools import ffmpeg

TO_PQ = "zscale=pin=bt709:tin=bt709:min=bt709:p=bt2020:t=smpte2084:m=bt2020nc:npl=203"
TO_HLG = "zscale=t=arib-std-b67:npl=1000"
NONE = {"top": 0, "bottom": 0, "left": 0, "right": 0}


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    path = tmp_path_factory.mktemp("align") / "master.mkv"
    ffmpeg("-i", SAMPLE, "-an", "-t", 1.2, "-vf", f"scale=384:216,{TO_PQ},format=yuv444p10le", "-c:v", "ffv1", path)
    return path


def changed(master, path, filters):
    ffmpeg("-i", master, "-an", "-vf", filters, "-c:v", "ffv1", path)
    return path


def test_a_scaled_cropped_delayed_hlg_reference_is_aligned_and_each_change_is_named(master, tmp_path):
    filters = f"crop=336:192:32:8,scale=224:128,tpad=start=4:start_mode=clone,{TO_HLG}"
    reference = changed(master, tmp_path / "truth.mkv", filters)
    with pytest.raises(hdrtv.InputError, match="--align"):
        hdrtv.audit(master, reference)
    report = hdrtv.audit(master, reference, align=True)
    found = report.facts["alignment"]
    assert (found["offset"], found["scale"], found["reference"]["transfer"]) == (-4, [1.5, 1.5], "HLG")
    assert found["reference"]["crop"] == {"top": 8, "bottom": 16, "left": 32, "right": 16}
    assert found["converted"]["crop"] == found["converted"]["bars"] == found["reference"]["bars"] == NONE
    said = [notice.split(":")[0] for notice in report.notices if notice.startswith("aligned")]
    assert said == [f"aligned the {each}" for each in ("frame offset", "size", "crop", "transfer")]
    assert report.summary["ssim"] > 0.99 and report.facts["frames"] == 30
    # zscale applies HLG's system gamma to each channel, so colours are exact only without that step.
    in_pq = changed(master, tmp_path / "pq.mkv", filters.removesuffix(f",{TO_HLG}"))
    assert hdrtv.audit(master, in_pq, align=True).summary["delta_e_itp"] < 1.5


@pytest.mark.parametrize(
    ("filters", "offset", "bars", "crop"),
    [
        ("null", 0, NONE, NONE),
        ("pad=384:256:0:16,trim=start_frame=15", -15, NONE | {"top": 16, "bottom": 24}, NONE),
        ("crop=288:216:60:0,pad=384:216:48:0", 0, NONE | {"left": 48, "right": 48}, NONE | {"left": 60, "right": 36}),
    ],
)
def test_bars_and_crops_are_cut_off_exactly(master, tmp_path, filters, offset, bars, crop):
    report = hdrtv.audit(changed(master, tmp_path / "other.mkv", filters), master, align=True, every=5)
    found = report.facts["alignment"]
    assert (found["offset"], found["scale"]) == (offset, [1, 1])
    assert (found["converted"]["bars"], found["converted"]["crop"]) == (bars, crop)
    assert report.summary["delta_e_itp"] == 0


def test_another_grade_of_a_picture_is_aligned_and_another_picture_is_refused(convert, master, tmp_path):
    picture = Image.fromarray(np.uint8(255 * real_picture()))
    picture.save(tmp_path / "whole.png")
    picture.crop((100, 30, 500, 330)).resize((300, 200)).save(tmp_path / "part.png")
    whole, part = convert(tmp_path / "whole.png", ".png")[0], convert(tmp_path / "part.png", ".png", model="bt2446a")[0]
    found = hdrtv.audit(part, whole, align=True).facts["alignment"]
    assert (found["scale"], found["converted"]["crop"]["left"], found["converted"]["crop"]["top"]) == (
        [0.75, 0.667],
        100,
        30,
    )
    with pytest.raises(hdrtv.InputError, match="show different pictures"):
        hdrtv.audit(master, ROOM_HDR, align=True, offset=0)


def test_a_slow_pan_is_not_taken_for_another_crop(tmp_path):
    reference = changed(
        ROOM_HDR, tmp_path / "truth.mkv", "crop=440:240:20:14,scale=330:180,tpad=start=2:start_mode=clone"
    )
    found = hdrtv.audit(ROOM_HDR, reference, align=True, every=25).facts["alignment"]
    assert (found["offset"], found["reference"]["crop"]) == (-2, {"top": 14, "bottom": 16, "left": 20, "right": 20})
