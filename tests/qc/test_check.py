"""`check` passes sound files, ours and others', and catches each planted fault."""

import json
import subprocess

import pytest

import hdrtv
from harness.decoded import decoded_peak_nits
from tests.conftest import ROOM_HDR, ROOM_SDR, SAMPLE, need
from tests.tools import call_hdrtv, ffmpeg

DISPLAY = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L({}0000,1)"
PQ_TAGS = ["-color_primaries", "bt2020", "-color_trc", "smpte2084", "-colorspace", "bt2020nc"]


def faults(path, status="fail"):
    return {finding.name for finding in hdrtv.check(path).findings if finding.status == status}


def by_hand(path, source=ROOM_HDR, light="900,110", peak=1000, options=()):
    """HDR10 as FFmpeg and x265 write it."""
    metadata = f":hdr10=1:max-cll={light}:{DISPLAY.format(peak)}" if light else ""
    x265 = [
        "-c:v",
        "libx265",
        "-preset",
        "ultrafast",
        "-crf",
        "16",
        "-x265-params",
        f"log-level=none:chromaloc=2{metadata}",
    ]
    ffmpeg("-i", source, "-an", "-frames:v", "20", "-pix_fmt", "yuv420p10le", *PQ_TAGS, *x265, *options, path)
    return path


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    path = tmp_path_factory.mktemp("ours") / "out.mkv"
    hdrtv.convert(ROOM_SDR, path, preset="fast")
    return path


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".mkv", {}),
        (".mp4", {}),
        (".mp4", {"codec": "av1"}),
        (".mov", {"codec": "prores"}),
        (".mkv", {"codec": "ffv1"}),
        (".mkv", {"transfer": "hlg"}),
    ],
)
def test_our_own_files_pass_with_no_warning(convert, suffix, options):
    report = hdrtv.check(convert(ROOM_SDR, suffix, model="kunet-fast", lossless=False, duration=0.4, **options)[0])
    assert [finding for finding in report.findings if finding.status != "pass" or not finding.at] == []


@pytest.mark.parametrize("name", ["bigbuckbunny.mp4", "bikes.mp4", "carphone_pristine.mp4", "ferris.mp4"])
def test_our_conversions_of_real_clips_pass(shared, convert, name):
    path, _ = convert(shared / "data" / "clips" / name, model="kunet-fast", lossless=False, preset="medium", duration=1)
    assert hdrtv.check(path).verdict == "pass"


def test_measured_light_agrees_with_ffmpegs_decode(ours):
    need("ffmpeg")
    run = call_hdrtv("check", ours, "--json")
    assert run.returncode == 0
    assert json.loads(run.stdout)["summary"]["max_cll_p9999"] == pytest.approx(decoded_peak_nits(ours), rel=0.01)


def test_overshoot_at_saturated_edges_only_warns(cases, convert):
    report = hdrtv.check(
        convert(cases / "picture_saturated_edges.mkv", model="kunet-fast", lossless=False, preset="medium")[0]
    )
    assert [(each.name, each.status) for each in report.findings if each.status == "fail"] == []
    assert "saturated edges only" in next(each.detail for each in report.findings if each.name == "MaxCLL")
    assert report.summary["max_cll"] > report.summary["max_cll_p9999"] > 1.25 * report.facts["declared"]["max_cll"]


def test_metadata_in_the_bitstream_alone_warns(tmp_path):
    path = by_hand(tmp_path / "out.mkv")
    assert (faults(path), faults(path, "warn")) == (set(), {"Mastering display", "Light levels"})


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        ({"light": None}, {"Mastering display", "Light levels"}),
        ({"light": "300,110"}, {"MaxCLL"}),
        ({"light": "900,40"}, {"MaxFALL"}),
        ({"peak": 400}, {"Levels within the display"}),
        ({"options": ["-pix_fmt", "yuv420p"]}, {"Bit depth"}),
        ({"options": ["-color_primaries", "bt709", "-colorspace", "bt709"]}, {"Primaries", "Matrix"}),
        ({"options": ["-vf", "geq=lum='if(lt(Y,20),4,p(X,Y))':cb='p(X,Y)':cr='p(X,Y)'"]}, {"EBU R 103 range"}),
    ],
)
def test_planted_faults(tmp_path, plant, expected):
    assert faults(by_hand(tmp_path / "out.mp4", **plant)) == expected


def test_an_excerpt_that_declares_the_whole_films_levels_only_warns(tmp_path):
    path = by_hand(tmp_path / "out.mp4", light="4000,900", peak=4000)
    assert faults(path) == set() and faults(path, "warn") >= {"MaxCLL", "MaxFALL"}


@pytest.mark.parametrize("source", [SAMPLE, ROOM_SDR])
def test_retagged_sdr(tmp_path, source):
    assert "Really HDR" in faults(by_hand(tmp_path / "out.mkv", source))
    assert "Transfer" in faults(source)


@pytest.mark.parametrize("edit", ["max-content-light=400", "max-luminance=4000", "colour-transfer-characteristics=1"])
def test_container_and_bitstream_at_odds(ours, tmp_path, edit):
    need("mkvpropedit")
    (path := tmp_path / "out.mkv").write_bytes(ours.read_bytes())
    subprocess.run(["mkvpropedit", "-q", path, "--edit", "track:v1", "--set", edit], check=True)
    assert faults(path) == {"Container and bitstream agree"}


def test_a_false_clli_box(convert):
    path, _ = convert(ROOM_SDR, ".mp4", duration=0.2)
    data = path.read_bytes()
    path.write_bytes(data.replace(data[data.index(b"clli") :][:6], b"clli\x03\xe8"))
    assert faults(path) == {"Container and bitstream agree"}


def test_a_cut_short_file(ours, tmp_path):
    (tmp_path / "out.mkv").write_bytes(ours.read_bytes()[: ours.stat().st_size * 3 // 4])
    run = call_hdrtv("check", tmp_path / "out.mkv")
    assert run.returncode == 3
    assert any(line.split()[:2] == ["Decoding", "fail"] and "cut short" in line for line in run.stdout.splitlines())


def test_a_maxcll_above_the_display_is_noted(shared):
    report = hdrtv.check(shared / "cases" / "real" / "hdr10_av1.mp4")
    assert (report.facts["declared"]["max_cll"], report.facts["declared"]["max_fall"]) == (1100, 180)
    assert "warn" in [each.status for each in report.findings if each.name == "MaxCLL within the display"]
