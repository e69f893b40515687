"""SDR that goes up through a look and down through the mapping that the look undoes."""

import json

import colour
import numpy as np
import pytest

import hdrtv
from harness import broadcaster, renderings
from harness.pictures import direct_pq
from tests.conftest import RELEASED, ROOM_HDR, ROOM_SDR, SAMPLE
from tests.tools import call_hdrtv, ffmpeg, grey_frame, read_frames, write_clip
from tests.workers import work_in_this_process

LEGAL_HLG = {"lut_range": "legal", "lut_transfer": "hlg"}


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """A broadcaster's LUT, and the look that undoes it."""
    lut = broadcaster.write_lut(tmp_path_factory.mktemp("house") / "house.cube")
    hdrtv.fit_rendering(lut.with_suffix(".look"), down_lut=lut, **LEGAL_HLG)
    return lut, lut.with_suffix(".look")


@pytest.fixture(params=["broadcast", "house"])
def both_ways(request):
    """The options for the way up and for the way down, and the mean error allowed in ten-bit codes."""
    if request.param == "broadcast":
        return {"look": "broadcast"}, {}, 1
    lut, look = request.getfixturevalue("house")
    return {"look": look}, {"down_lut": lut, **LEGAL_HLG}, 2


def there_and_back(convert, source, up, down, **options):
    hdr, _ = convert(source, codec="ffv1", model="kunet-fast", **up, **options)
    return np.array([planes[0] for planes in read_frames(convert(hdr, codec="ffv1", transfer="sdr", **down)[0])])


def ramp(path, codes):
    luma = np.tile(codes, (16, 1))
    return write_clip(path, [grey_frame(luma, 512)], "yuv420p10le")


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_footage_and_super_whites_come_back(convert, both_ways, transfer, tmp_path):
    up, down, most = both_ways
    for source, scale in ((SAMPLE, 4), (ROOM_SDR, 4), (ramp(tmp_path / "ramp.mkv", np.arange(64, 988)), 1)):
        back = there_and_back(convert, source, up, down, transfer=transfer, duration=0.12)
        before = scale * np.array([planes[0] for planes in read_frames(source)[: len(back)]])
        assert np.abs(back - before).mean() <= most, source
    # Above white the shoulder is nearly flat, and its inverse bends sharply between the look's nodes.
    assert np.abs(back - before)[before <= 940].max() <= 5 and np.abs(back - before).max() <= 12


def test_colour_bars_come_back(convert, tmp_path):
    ffmpeg(
        "-f", "lavfi", "-i", "smptehdbars=s=640x360:d=0.04", "-colorspace", "bt709", "-c:v", "ffv1", tmp_path / "a.mkv"
    )
    back = there_and_back(convert, tmp_path / "a.mkv", {"look": "broadcast"}, {}, transfer="hlg")[0]
    before = 4 * read_frames(tmp_path / "a.mkv")[0][0]
    # The weak channels of a pure colour are the least exact: 12 codes of luma are 2% of green, or 0.03% of its light.
    assert np.abs(back - before)[100, 40::70].max() <= 12
    assert np.abs(back - before)[260, 180:500].max() <= 2  # The ramp to white, which line-up would take to 94%.


def test_the_report_gives_each_shots_round_trip_and_its_worst_frames(tmp_path, house):
    rng = np.random.default_rng(0)
    dark, bright = (np.kron(rng.integers(*levels, (4, 6)), np.ones((16, 16), int)) for levels in ((30, 90), (200, 236)))
    source = write_clip(tmp_path / "in.mkv", [grey_frame(dark)] * 15 + [grey_frame(bright)] * 15)
    flags = ["--model", "direct", "--codec", "ffv1", "--round-trip", "--report", tmp_path / "a.json"]
    assert "Round trip, luma" in call_hdrtv("convert", source, tmp_path / "hdr.mkv", *flags).stdout
    hdrtv.convert(tmp_path / "hdr.mkv", tmp_path / "sdr.mkv", codec="ffv1", transfer="sdr")
    back = read_frames(tmp_path / "sdr.mkv")
    real = [np.abs(back[0][0] - 4 * dark).mean(), np.abs(back[-1][0] - 4 * bright).mean()]
    report = json.loads((tmp_path / "a.json").read_text())
    assert [shot["round_trip_luma"] for shot in report["facts"]["shot_list"]] == pytest.approx(real, abs=0.4)
    assert report["summary"]["round_trip_worst_shot"] == pytest.approx(real[1], abs=0.4) and real[1] > 10
    assert [shot["at"] for shot in report["shots"] if "worst round trips" in shot["caption"]] == ["00:00:00:15"]

    lut, look = house
    result = hdrtv.convert(source, tmp_path / "a.y4m", look=look, round_trip=True, down_lut=lut, **LEGAL_HLG)
    assert result.report.summary["round_trip_worst_shot"] < 2


@pytest.mark.parametrize(("look", "verdict"), [("broadcast", "pass"), ("none", "fail")])
def test_a_job_can_limit_the_round_trip(tmp_path, monkeypatch, look, verdict):
    work_in_this_process(monkeypatch)
    (tmp_path / "job.toml").write_text("[check]\nmax_round_trip = 2\n")
    options = {"look": look, "duration": 0.4, "chunk_seconds": 0.2, "preset": "ultrafast"}
    [file] = hdrtv.run_batch(ROOM_SDR, tmp_path / "out", job=tmp_path / "job.toml", **options).files
    assert (file.verdict, "Round trip limit" in "".join(file.faults)) == (verdict, verdict == "fail")


def nits_of(convert, source, **options):
    luma = read_frames(convert(source, codec="ffv1", peak=4000, **options)[0])[0][0]
    return colour.models.eotf_ST2084((luma[8, 8::16] - 64) / 876)


@pytest.mark.parametrize("kind", ["bundled", "bt2446c", "cube", "reel", "old"])
def test_looks_of_every_kind_keep_super_whites(convert, tmp_path, kind):
    source = ramp(tmp_path / "in.mkv", np.repeat([940, 958, 976, 994], 16))
    signals = (np.array([940, 958, 976, 994]) - 64) / 876
    if kind == "cube":
        up = lambda codes: (64 + 876 * 0.6 * ((1023 * codes - 64) / 876).clip(0, None) ** 1.5) / 1023  # noqa: E731
        look = {"look": renderings.write_cube(tmp_path / "up.cube", up), "lut_range": "legal"}
        assert nits_of(convert, source, **look) == pytest.approx(
            colour.models.eotf_ST2084(0.6 * signals**1.5), rel=0.02
        )
    elif kind == "bt2446c":  # The report's own inverse.
        expected = 69.81 * (np.exp((100 * signals**2.4 - 78.994) / 15.1) + 0.742)
        assert nits_of(convert, source, look=kind) == pytest.approx(expected, rel=0.15)
    elif kind == "reel":
        brighter = "scale=320:180,lutyuv=y='min(723,val+90)':u='256+val/2':v='256+val/2'"
        ffmpeg("-i", ROOM_HDR, "-an", "-vf", brighter, "-frames:v", 10, "-c:v", "ffv1", tmp_path / "hdr.mkv")
        hdrtv.convert(tmp_path / "hdr.mkv", tmp_path / "sdr.mkv", codec="ffv1", transfer="sdr")
        hdrtv.fit(tmp_path / "sdr.mkv", tmp_path / "hdr.mkv", tmp_path / "a.look")
        exact, learned = (nits_of(convert, source, look=each) for each in ("broadcast", tmp_path / "a.look"))
        # The reel's tinted highlights are all held at 104%, so from there on the look need only rise.
        assert learned[:2] == pytest.approx(exact[:2], rel=0.25) and (np.diff(learned) > 0).all()
    else:  # These stop at white, and go on from there as SDR does.
        found = nits_of(convert, source, look="aces1" if kind == "bundled" else RELEASED / "room.look")
        assert found / found[0] == pytest.approx(signals**2.4, rel=0.02)


@pytest.mark.parametrize(
    ("header", "options", "words"),
    [
        ("", {"lut_transfer": "hlg"}, "as a legal-range LUT does; pass --lut-range legal"),
        ("# Narrow range, 64-940\n", {"lut_transfer": "hlg"}, "speaks of legal range"),
    ],
)
def test_a_legal_range_lut_is_not_taken_for_full_range(tmp_path, header, options, words):
    with pytest.raises(hdrtv.InputError, match=words):
        hdrtv.Converter(transfer="sdr", down_lut=broadcaster.write_lut(tmp_path / "a.cube", header), **options)


def test_a_range_that_is_assumed_is_said(tmp_path):
    cube = renderings.write_cube(tmp_path / "up.cube", direct_pq, 17)
    assert "assumed" in [notice.kind for notice in hdrtv.Converter(look=cube).notices]
    assert "assumed" not in [notice.kind for notice in hdrtv.Converter(look=cube, lut_range="full").notices]


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
@pytest.mark.parametrize("grade", [lambda s: s, lambda s: s**0.9, lambda s: 0.5 * s + 0.5 * s * s * (3 - 2 * s)])
def test_a_lut_from_sdr_to_sdr_is_no_down_mapping(tmp_path, grade, transfer):
    cube = renderings.write_cube(tmp_path / "a.cube", grade, 17)
    with pytest.raises(hdrtv.InputError, match="takes SDR, and not HDR"):
        hdrtv.Converter(transfer="sdr", down_lut=cube, lut_range="full", lut_transfer=transfer)
