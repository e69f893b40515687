"""HDR10+, false bright pixels at edges, and flashing."""

from fractions import Fraction

import av
import colour
import numpy as np
import pytest

import hdrtv
from harness.decoded import decoded_peak_nits, stroke_errors
from hdrtv.media.syntax import hdr10plus
from hdrtv.metrics.flashing import FlashFinder
from tests.clips import CUT_EVERY, QUICK, chunks_in, make_clip
from tests.tools import ffmpeg, ffprobe, grey_frame, mediainfo, write_clip


def finding(path, name):
    return next((each for each in hdrtv.check(path).findings if each.name == name), None)


@pytest.fixture(scope="module")
def two_shots(tmp_path_factory):
    dimmed = f"gblur=sigma=3,eq=contrast=0.5:brightness=-0.1:enable='gte(n,{CUT_EVERY})'"
    return make_clip(
        tmp_path_factory.mktemp("shots") / "in.mkv", "-c:v", "ffv1", seconds=3, size="128x96", filters=dimmed
    )


def test_hdr10plus_as_ffmpeg_reads_it_matches_the_decoded_frames(two_shots, convert):
    output, _ = convert(two_shots, model="kunet-fast", hdr10plus=True, chunk_seconds=1)
    raw = ffmpeg("-i", output, "-vf", "zscale=f=bilinear:r=full,format=gbrp16le", "-vsync", "0", "-f", "rawvideo", "-")
    nits = colour.models.eotf_ST2084(np.frombuffer(raw, "<u2").reshape(75, 3, -1)[:, [2, 0, 1]] / 65535)
    frames = ffprobe(output, "-select_streams", "v", "-show_frames", hook=list)[0][1]
    for number, shot in [(0, nits[:CUT_EVERY]), (CUT_EVERY - 1, nits[:CUT_EVERY]), (CUT_EVERY, nits[CUT_EVERY:])]:
        [stated] = (each for each in dict(frames[number])["side_data_list"] if "2094-40" in each[0][1])

        def values(key, stated=stated):
            return [10_000 * float(Fraction(value)) for name, value in stated if name == key]

        expected = np.percentile(shot.max(1), [1, 5, 10, 25, 50, 75, 90, 95, 99.98])
        luminance = np.einsum("c,fcp->fp", [0.2627, 0.6780, 0.0593], shot)
        expected[1] = np.percentile(luminance, 99.99, axis=1).max()
        expected[2] = round(100 * (luminance <= 100).mean()) / 10  # FFmpeg takes this percentage for tenths of a nit.
        np.testing.assert_allclose(values("maxscl"), shot.max((0, 2)), rtol=0.01)
        np.testing.assert_allclose(values("average_maxrgb"), shot.max(1).mean(), rtol=0.02)
        np.testing.assert_allclose(values("distribution_maxrgb_percentile"), expected, rtol=0.04, atol=0.1)
    listed = hdrtv.find_shots(two_shots)[1]
    assert (listed.min_nits, listed.mean_nits) == pytest.approx((shot.max(1).min(), shot.max(1).mean()), rel=0.02)


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "hevc"), (".ts", "hevc"), (".mkv", "av1"), (".mp4", "av1")])
def test_hdr10plus_is_on_every_frame(two_shots, convert, suffix, codec):
    output, _ = convert(two_shots, suffix, codec=codec, hdr10plus=True, lossless=False)
    with av.open(str(output)) as container:
        each = [bytes(frame.side_data["DYNAMIC_HDR_PLUS"])[:200] for frame in container.decode(video=0)]
    assert each == [each[0]] * CUT_EVERY + [each[-1]] * (75 - CUT_EVERY) and each[0] != each[-1]
    assert finding(output, "HDR10+").detail == "it agrees with the pictures in 2 shots"
    assert codec == "av1" or "2094" in mediainfo(output)["Video"]["HDR_Format"]


def test_check_fails_hdr10plus_that_belongs_to_other_pictures(two_shots, convert, monkeypatch):
    wrong = hdr10plus.Scene((900, 900, 900), 300, (300,) * 7)
    monkeypatch.setattr("hdrtv.conversion.chunked.scenes_of", lambda tally: {0: wrong})
    found = finding(convert(two_shots, hdr10plus=True, duration=0.2)[0], "HDR10+")
    assert found.status == "fail" and "a peak of 900 nits" in found.detail


@pytest.mark.parametrize(
    ("ink", "paper", "options"),
    [
        *((ink, paper, {}) for ink, paper in [("white", "blue"), ("yellow", "black"), ("white", "red")]),
        # Words this small on a pure primary overshoot again after lossy coding. docs/benchmarks.md has larger ones.
        *((ink, "black", {"lossless": False, "preset": "medium"}) for ink in ("yellow", "cyan")),
    ],
)
def test_titles_decode_near_maxcll(tmp_path, convert, options, ink, paper):
    words = f"drawtext=text=Breaking News 42:fontcolor={ink}:fontsize=30:x=9:y=71"
    title = f"color={paper}:s=320x180:d=0.12,format=yuv444p,{words}"
    ffmpeg("-f", "lavfi", "-i", title, "-pix_fmt", "yuv420p", "-c:v", "ffv1", tmp_path / "in.mkv")
    output, result = convert(tmp_path / "in.mkv", model="kunet-fast", **options)
    assert decoded_peak_nits(output) <= (1.25 if options else 1.08) * result.max_cll


@pytest.mark.parametrize(
    ("ink", "paper", "most"),
    # With plain chroma the white strokes are off by 105 and 87, and the red ones by 72.
    [("white", "blue", 45), ("white", "red", 38), ("red", "white", 73)],
)
@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
def test_thin_strokes_decode_near_the_full_chroma_picture(tmp_path, convert, engine, ink, paper, most):
    words = f"drawtext=text=Breaking News 42:fontcolor={ink}:fontsize=18:x=9:y=21"
    title = f"color={paper}:s=320x64:d=0.04,format=yuv444p,{words},scale=out_color_matrix=bt709"
    ffmpeg(
        "-f", "lavfi", "-i", title, "-pix_fmt", "yuv420p", "-colorspace", "bt709", "-c:v", "ffv1", tmp_path / "in.mkv"
    )
    output, _ = convert(tmp_path / "in.mkv", **engine)
    assert stroke_errors(tmp_path / "in.mkv", output, model="direct")[0] < most


def strobe(path, hertz, dark, bright, share=1):
    lumas = np.full((50, 32, 64), dark)
    lumas[np.arange(50) * hertz / 25 % 1 < 0.5, :, : round(64 * share)] = bright
    return write_clip(path, list(map(grey_frame, lumas)))


@pytest.mark.parametrize(
    ("hertz", "levels", "share", "status"),
    [
        (6, (16, 200), 1, "fail"),
        (6, (16, 200), 0.3, "fail"),
        (6, (16, 200), 0.2, "pass"),
        (2.5, (16, 200), 1, "pass"),
        (6, (16, 90), 1, "pass"),  # By 15 nits.
        (6, (218, 235), 1, "fail"),  # From 167 nits to 203, a contrast of 1 in 10.
        (6, (226, 235), 1, "pass"),  # By 20 nits, but a contrast of 1 in 20.
    ],
)
def test_flashing_is_judged_by_rate_area_and_contrast(tmp_path, convert, hertz, levels, share, status):
    output, _ = convert(strobe(tmp_path / "in.mkv", hertz, *levels, share), codec="ffv1")
    assert finding(output, "Flashing").status == status


@pytest.mark.parametrize(("bright", "is_new"), [(90, True), (200, False)])
def test_a_report_says_where_only_the_hdr_flashes(tmp_path, convert, bright, is_new):
    _, result = convert(strobe(tmp_path / "in.mkv", 6, 16, bright), white=400, report=tmp_path / "report.json")
    assert [each.status for each in result.report.findings if each.name == "Flashing"] == ["warn"] * is_new


def test_check_fails_sound_that_stops_early(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=32x32:d=2", "-f", "lavfi", "-i", "sine=d=1", tmp_path / "in.mov")
    found = finding(tmp_path / "in.mov", "Sound and picture lengths")
    assert found.status == "fail" and "1.00 s before" in found.detail


def test_flashing_is_measured_only_for_a_report_which_says_what_an_earlier_run_left_out(tmp_path, monkeypatch):
    source, options = strobe(tmp_path / "in.mkv", 6, 16, 90), {"chunk_seconds": 0.4, "model": "direct", **QUICK}

    def stop(progress):
        if chunks_in(tmp_path):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FlashFinder, "is_flashing", None)
        hdrtv.convert(source, tmp_path / "out.mkv", on_progress=stop, **options)
    report = hdrtv.convert(source, tmp_path / "out.mkv", report=tmp_path / "report.json", **options).report
    [finding] = (each for each in report.findings if each.name == "Flashing")
    assert finding.status == "warn" and "not measured in" in finding.detail
