"""What `--white` and `--graphics` promise, and line-up signals and super-whites, through whole conversions."""

import colour
import numpy as np
import pytest
from PIL import Image

import hdrtv
from harness.contract import subtitled
from harness.pictures import lamp_picture, nits, real_picture
from hdrtv.models.runtime import SmallNetwork
from tests.conftest import RELEASED, SAMPLE
from tests.tools import ffmpeg, read_frames

BT709 = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709", "-color_range", "tv"]
IDENT = "drawtext=text='STUDIO 4':fontcolor=white:fontsize=h/9:box=1:boxcolor=black:x=w/4:y=h/4"


@pytest.fixture(scope="module")
def captioned():
    return subtitled(lamp_picture().repeat(2, 0).repeat(2, 1), outlined=True)


@pytest.mark.parametrize(("white", "peak"), [(203, 1000), (120, 600), (300, 4000)])
def test_graphics_and_a_white_frame_come_out_at_white(captioned, white, peak):
    converter = hdrtv.Converter(white=white, peak=peak)
    picture, mask = captioned
    light = nits(converter.convert(picture)).max(-1)
    assert np.percentile(light[mask & (picture.min(-1) == 1)], [1, 95]) == pytest.approx([white] * 2, rel=0.01)
    assert light[200, 800] > 0.6 * peak / (1 + (peak > 1000))
    np.testing.assert_allclose(nits(converter.convert(np.ones((90, 160, 3)))), white, rtol=0.005)


def test_hlg_white_is_at_75_percent():
    np.testing.assert_allclose(hdrtv.Converter(transfer="hlg").convert(np.ones((90, 160, 3))), 0.75, atol=0.001)


def test_graphics_off_expands_titles_and_runs_no_network(captioned, monkeypatch):
    converter, (picture, mask) = hdrtv.Converter(graphics="off"), captioned
    monkeypatch.setattr(SmallNetwork, "__call__", None)
    assert np.median(nits(converter.convert(picture))[mask & (picture.min(-1) == 1)]) > 600


def test_under_a_look_graphics_are_held_only_when_asked(captioned):
    picture, mask = captioned
    auto, off, on = (
        hdrtv.Converter(look=RELEASED / "room.look", graphics=each).convert(picture) for each in ("auto", "off", "on")
    )
    letters = mask & (picture.min(-1) == 1)
    np.testing.assert_array_equal(auto, off)
    assert np.median(nits(off)[letters]) > 300 and np.median(nits(on)[letters]) == pytest.approx(203, rel=0.02)
    np.testing.assert_allclose(on[:500], off[:500], atol=3 / 876)  # The lamp stays, but for the grain guard.


@pytest.mark.parametrize(
    "bars",
    [
        "pal75bars=720x576",
        "pal100bars=960x540",
        "smptebars=720x480",
        "smptehdbars=1920x1080",  # ARIB STD-B28, which SMPTE RP 219 adopted.
        f"smptehdbars=1280x720,{IDENT}",
        "pal75bars=720x540,pad=960:540:120",
        "pal75bars=720x576,noise=alls=6:allf=t",
    ],
)
def test_colour_bars_come_out_as_the_direct_mapping(tmp_path, bars):
    ffmpeg("-f", "lavfi", "-i", bars, "-frames:v", "2", "-pix_fmt", "yuv420p", "-crf", "20", tmp_path / "bars.mp4")
    ours, direct = (
        hdrtv.convert(tmp_path / "bars.mp4", tmp_path / f"{name}.y4m", model=name).output
        for name in ("kunet-fast", "direct")
    )
    np.testing.assert_equal(read_frames(ours), read_frames(direct))


def test_stripes_in_another_order_and_bars_on_a_monitor_are_no_line_up():
    bars = 0.74 * np.array([(r, g, b) for g in (1, 0) for r in (1, 0) for b in (1, 0)], float)
    monitor = real_picture().copy()
    monitor[100:220, 200:400] = bars.repeat(25, 0)
    for picture in (monitor, bars[[0, 2, 1, 3, 4, 5, 6, 7]].repeat(80, 0)[None].repeat(360, 0)):
        ours, direct = (hdrtv.Converter(model=name).convert(picture) for name in ("kunet-fast", "direct"))
        assert np.abs(ours - direct).max() > 5 / 876


@pytest.mark.parametrize("model", ["kunet-fast", "direct"])
@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
@pytest.mark.parametrize("rows", [16, 128], ids=["a highlight", "the whole frame"])
def test_super_whites_stay_distinct(tmp_path, model, engine, rows):
    steps = f"color=s=640x128,format=yuv420p,geq=lum='if(lt(Y,{rows}),235+trunc(X/32),40)':cb=128:cr=128"
    ffmpeg("-f", "lavfi", "-i", steps, "-frames:v", "1", "-c:v", "ffv1", *BT709, tmp_path / "in.mkv")
    result = hdrtv.convert(tmp_path / "in.mkv", tmp_path / "out.y4m", model=model, graphics="off", **engine)
    [(luma, _, _)] = read_frames(result.output)
    codes = luma[4, 16::32].astype(int)
    assert np.diff(codes).min() >= 0 and (codes[2:] > codes[:-2]).all() and result.max_cll <= 1000
    if model == "direct":
        expected = colour.models.eotf_inverse_ST2084(203 * (np.arange(219, 239) / 219) ** 2.4)
        np.testing.assert_allclose(codes, 64 + 876 * expected, atol=0.6)


def test_the_edges_between_legal_colours_make_no_super_whites(tmp_path):
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        "pal100bars=322x64",
        "-frames:v",
        "1",
        "-pix_fmt",
        "yuv420p",
        "-c:v",
        "ffv1",
        tmp_path / "in.mkv",
    )
    assert hdrtv.convert(tmp_path / "in.mkv", tmp_path / "out.y4m", model="direct").max_cll == 203


def test_black_bars_earn_a_bright_picture_no_more_light():
    bright, converter = (1.7 * real_picture()).clip(0, 1), hdrtv.Converter(graphics="off")
    whole, boxed = converter.convert(bright), converter.convert(np.pad(bright, ((60, 60), (0, 0), (0, 0))))
    assert 203 < nits(whole).max() < 500  # So the budget is at work.
    np.testing.assert_allclose(boxed[70:-70], whole[10:-10], atol=1 / 876)


def test_previews_and_reports_show_what_was_taken_for_graphics(tmp_path):
    title = "drawtext=text='Chapter One':fontcolor=white:fontsize=60:x=100:y=600:enable='gte(n,4)'"
    ffmpeg("-i", SAMPLE, "-an", "-frames:v", "8", "-vf", title, source := tmp_path / "in.mp4")
    hdrtv.preview(source, tmp_path / "sheet.png", frames=2)
    marked = (np.asarray(Image.open(tmp_path / "sheet.png")) == (255, 40, 200)).all(-1)[:, 3 * 568 :]  # The last views.
    assert marked[:370].sum() < 50 and marked[640:700].sum() > 300  # The title is in the second frame alone.
    report = hdrtv.convert(source, tmp_path / "out.y4m", report=tmp_path / "r.html").report
    shares = report.series.columns["graphics_share"]
    assert max(shares[:4]) < 0.0005 < 0.003 < min(shares[4:])
    assert "Taken for graphics" in (tmp_path / "r.html").read_text("utf-8")
