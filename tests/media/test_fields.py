"""Interlace is judged by the pictures, and fields that were coded apart come out as whole frames."""

import re
import subprocess

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw, ImageFont

import hdrtv
from hdrtv.media.read.decode import decode
from hdrtv.media.read.scan import Scan
from hdrtv.media.read.source import probe
from hdrtv.options import Reading
from tests.clips import QUICK, assert_same_video
from tests.conftest import ROOM_SDR, SAMPLE, need
from tests.tools import ffmpeg, frame_times, grey_frame, read_frames, run_hdrtv, write_clip
from tests.workers import work_in_this_process

BAR = "color=0x303030:s=320x96:r=50:d=0.4[b];color=0xb0b0b0:s=16x96:r=50[w];[b][w]overlay=x=n*6:shortest=1"


def bar(path, filters, *coding):
    ffmpeg("-f", "lavfi", "-i", f"{BAR},format=yuv420p,{filters}", *coding, path)
    return path


def steps(path):
    """How far the bar moves from frame to frame, on an even line and on an odd one."""
    return np.diff([[np.argmax(luma[row] > 400) for row in (48, 49)] for luma, _, _ in read_frames(path)], axis=0)


@pytest.mark.parametrize(("first", "flag"), [("top", "bff"), ("bottom", "tff"), ("top", "prog"), ("bottom", "prog")])
@pytest.mark.parametrize("name", ["in.mkv", "in.mp4"])
def test_wrong_or_missing_flags_are_put_right(convert, tmp_path, name, first, flag):
    coding = ["-c:v", "ffv1"] if name == "in.mkv" else ["-crf", 16, "-flags", "+ildct" if flag != "prog" else "-ildct"]
    coding += ["-top", int(flag == "tff")] * (flag != "prog")
    path, result = convert(bar(tmp_path / name, f"tinterlace=interleave_{first},setfield={flag}", *coding))
    np.testing.assert_allclose(steps(path), 6, atol=2)
    assert result.frames == 20 and f"{first} field first" in "".join(result.notices)


def test_the_option_overrules_the_pictures(convert, tmp_path):
    source = bar(tmp_path / "in.mkv", "tinterlace=interleave_top,setfield=prog", "-c:v", "ffv1")
    assert steps(convert(source, field_order="BFF")[0]).min() < 0
    assert convert(source, deinterlace="off", codec="ffv1")[1].frames == 10


def test_an_edit_of_both_field_orders_runs_forward_throughout(convert, tmp_path):
    parts = [
        bar(tmp_path / "a.h264", f"tinterlace=interleave_{first},setfield=prog", "-qp", 0).read_bytes()
        for first in ("top", "bottom")
    ]
    (tmp_path / "in.h264").write_bytes(b"".join(parts))
    found = steps(convert(tmp_path / "in.h264")[0])
    np.testing.assert_allclose([*found[:17], *found[22:]], 6, atol=2)


@pytest.mark.parametrize("clip", [SAMPLE, ROOM_SDR])
@pytest.mark.parametrize("first", [None, "top", "bottom"])
def test_real_footage_with_grain(tmp_path, clip, first):
    moving = "scale=480:270,crop=320:240:6*n:10,noise=alls=14:allf=t"
    weave = f",tinterlace=interleave_{first},setfield=prog" if first else ""
    ffmpeg(
        "-i", clip, "-an", "-frames:v", 10, "-vf", moving + weave, "-crf", 20, "-preset", "fast", tmp_path / "in.mp4"
    )
    found = probe(tmp_path / "in.mp4", Reading()).interlacing
    assert (found.scan, found.order) == ((Scan.INTERLACED, f"{first[0]}ff") if first else (Scan.PROGRESSIVE, None))


@pytest.mark.parametrize("size", [7, 9, 14])
def test_fine_text_and_lines_are_not_interlace_however_they_move(tmp_path, size):
    page = Image.new("L", (420, 220), 16)
    draw = ImageDraw.Draw(page)
    draw.fontmode = "1" if size < 14 else "L"
    for y in range(0, 220, size + 3):
        draw.text((0, y), "EFFECTS = Beate Zeese == 2835 " * 4, 235, ImageFont.load_default(size))
    sheet = np.array(page)
    sheet[90:130:2, 100:300] = 235
    for down, across in ((0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (0, 3), (1, 1), (2, 5)):
        frames = [grey_frame(sheet[n * down :, n * across :][:160, :320]) for n in range(12)]
        assert probe(write_clip(tmp_path / "in.mkv", frames), Reading()).scan is Scan.PROGRESSIVE, (down, across)


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_hevc_fields_are_paired(convert, tmp_path, order):
    first = {"tff": "top", "bff": "bottom"}[order]
    coding = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", f"interlace={order}:log-level=none:lossless=1"]
    source = bar(
        tmp_path / "in.ts", f"drawbox=0:1:iw:1:black:fill,tinterlace=interleave_{first},separatefields", *coding
    )
    path, _ = convert(source)
    np.testing.assert_allclose(steps(path), 6, atol=1)
    np.testing.assert_allclose(np.diff(frame_times(path)), [0.02] * 19, atol=1e-6)
    woven = read_frames(convert(source, deinterlace="off", codec="ffv1")[0])
    assert len(woven) == 10 and np.argmin(woven[0][0][:, 300]) == 1


def h264_in_fields(count):
    """No free encoder codes fields apart. Each field here is 64x32, as eight uncompressed macroblocks."""

    def bits(width, value):
        return f"{value:0{width}b}"

    def golomb(*values):
        return "".join(bits(2 * (value + 1).bit_length() - 1, value + 1) for value in values)

    def unit(header, text):
        text += "1" + "0" * (-(len(text) + 1) % 8)
        return (
            b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", int(text, 2).to_bytes(len(text) // 8))
        )

    timing = "00001" + bits(32, 1) + bits(32, 50) + "10000"
    headers = unit(0x67, bits(24, 0x4D001E) + golomb(0, 0, 0, 4, 2) + "0" + golomb(3, 1) + "00101" + timing)
    headers += unit(0x68, golomb(0, 0) + "00" + golomb(0, 0, 0) + "000" + golomb(0, 0, 0) + "000")
    for n in range(count):
        text = (
            golomb(0, 7, 0)
            + bits(4, n // 2)
            + f"1{n % 2}"
            + golomb(0) * (n == 0)
            + bits(8, n)
            + "0" * (1 + (n == 0))
            + "1"
        )
        for block in range(8):
            text += golomb(25)
            text += "0" * (-len(text) % 8) + bits(8, 180 if block % 4 == n % 4 else 40) * 256 + bits(8, 128) * 128
        yield b"\0\0\0\1\x09\x10" + headers * (n == 0) + unit(0x61 if n else 0x65, text)


@pytest.mark.parametrize("name", ["in.h264", "in.mkv"])
def test_h264_fields_come_out_evenly(convert, tmp_path, name):
    need("mkvmerge")
    (tmp_path / "in.h264").write_bytes(b"".join(h264_in_fields(12)))
    subprocess.run(["mkvmerge", "-q", "-o", tmp_path / "in.mkv", tmp_path / "in.h264"], check=True)
    for mode, period in (("auto", 0.02), ("off", 0.04)):
        path, result = convert(tmp_path / name, ".mp4", deinterlace=mode)
        np.testing.assert_allclose(frame_times(path), np.arange(result.frames) * period, atol=1e-6)
        assert result.frames == round(0.24 / period)


def combed_frames(path):
    return sum(np.count_nonzero(abs(luma[48] - luma[49]) > 80) > 4 for luma, _, _ in read_frames(path))


def test_interlace_in_numbered_pictures_is_removed(convert, tmp_path):
    bar(tmp_path / "%d.png", "tinterlace=interleave_top,setfield=prog,format=yuv444p")
    path, result = convert(tmp_path / "%d.png", fps=25)
    assert "look interlaced" in "".join(result.notices) and combed_frames(path) == 0


def test_interlace_in_a_pipe_keeps_both_fields(tmp_path):
    with bar(tmp_path / "in.y4m", "tinterlace=interleave_bottom,setfield=prog").open("rb") as pipe:
        run_hdrtv("convert", "-", tmp_path / "out.y4m", "--model", "direct", stdin=pipe)
    np.testing.assert_allclose(steps(tmp_path / "out.y4m"), np.full((19, 2), 6), atol=2)


@pytest.mark.parametrize("first", [61, 70, 75])
def test_a_short_stretch_with_no_flags_is_found_by_the_whole_and_by_chunks(convert, tmp_path, first, monkeypatch):
    work_in_this_process(monkeypatch)
    moving = BAR.replace("d=0.4", "d=8").replace("n*6", f"'6*clip(n-{2 * first},0,24)'")
    source = tmp_path / "in.mp4"
    ffmpeg("-f", "lavfi", "-i", f"{moving},format=yuv420p,tinterlace=interleave_top,setfield=prog", "-g", 50, source)
    whole, result = convert(source, chunk_seconds=0)
    assert result.frames == 200 and combed_frames(whole) <= 1
    hdrtv.run_batch(source, tmp_path / "out", model="direct", chunk_seconds=1.2, workers=1, **QUICK)
    assert_same_video(tmp_path / "out" / "in.mkv", whole)


@pytest.mark.parametrize("first", ["top", "bottom"])
def test_hard_pulldown_of_real_footage_gives_whole_frames_of_the_film(convert, tmp_path, first):
    film, source = tmp_path / "film.mkv", tmp_path / "in.mkv"
    panned = "setpts=N*1001/24000/TB,scale=480:270,crop=320:240:3*n:n,format=yuv422p"
    ffmpeg("-i", SAMPLE, "-vf", panned, "-r", "24000/1001", "-frames:v", 20, "-an", "-c:v", "ffv1", film)
    ffmpeg("-i", film, "-vf", f"telecine={first}:23,setfield={first[0]}ff", "-c:v", "ffv1", source)
    whole, found = (np.array([each[0] for each in read_frames(convert(path)[0])]) for path in (film, source))
    gaps = np.array([abs(whole - frame).max((1, 2)) for frame in found])
    assert len(found) == 50 and not gaps.min(1).any() and set(np.diff(gaps.argmin(1))) == {0, 1}


def test_many_combed_stretches_leave_no_threads_behind(tmp_path):
    stopping = BAR.replace("d=0.4", "d=12").replace("n*6", "'6*min(mod(n,20),10)'")
    source = tmp_path / "in.mkv"
    ffmpeg("-f", "lavfi", "-i", f"{stopping},format=yuv420p,tinterlace=interleave_top", "-c:v", "ffv1", source)
    info = probe(source, Reading(deinterlace="on"))
    threads = [psutil.Process().num_threads() for _ in decode(info, 20, lambda notice: None)]
    assert len(threads) == 30 and max(threads) - threads[0] < 5
