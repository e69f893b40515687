"""Dolby Vision, against libdovi's bytes, FFmpeg's parser and MediaInfo."""

import struct

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.media.syntax import dolby
from tests.clips import assert_same_video
from tests.tools import ffprobe, grey_frame, mediainfo, packets, read_frames, write_clip

SHOTS = [(150, 235)] * 12 + [(30, 170)] * 13  # Each frame's darkest and brightest code.


def test_rpus_are_those_that_libdovi_makes():
    light = dolby.Light(0, 2500, 1300)
    static = Hdr10Metadata(MasteringDisplay(Primaries.P3_D65, 1000, 0.0001), 873, 211)
    pq, hlg = (dolby.rpu(light, True, (0, 0, 0, 0), Primaries.P3_D65, each) for each in (static, None))
    assert (len(pq), pq[-5:].hex(), len(hlg), hlg[-5:].hex()) == (165, "4fd559eb80", 391, "439528c080")
    assert dolby.light_in(pq) == dolby.light_in(hlg) == light


@pytest.fixture(scope="module")
def letterboxed(tmp_path_factory):
    """A bright shot and a dark one, between bars of 16 lines."""
    ramps = {SHOTS[0]: np.linspace(*SHOTS[0], 256)[None], SHOTS[-1]: np.linspace(*SHOTS[-1], 112)[:, None]}
    pictures = (np.broadcast_to(ramps[each], (112, 256)).round() for each in SHOTS)
    frames = [grey_frame(np.pad(each, ((16, 16), (0, 0)), constant_values=16)) for each in pictures]
    return write_clip(tmp_path_factory.mktemp("dolby") / "in.mkv", frames)


def blocks_of(path):
    """The first four fields of each frame's blocks by level, as FFmpeg parses them with CRCs checked."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "crccheck+explode"}
        for frame in container.decode(video=0):
            assert frame.side_data.get("DOVI_RPU_BUFFER")
            data = bytes(frame.side_data["DOVI_METADATA"])
            first, size, count = struct.unpack_from("5Ni", data)[-3:]
            yield {data[at]: struct.unpack_from("4H", data, at + 4) for at in range(first, first + count * size, size)}


def dolby_findings(path):
    return {each.name: each.status for each in hdrtv.check(path).findings if "Dolby" in each.name}


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize(("transfer", "base"), [("pq", "HDR10"), ("hlg", "HLG")])
def test_other_tools_and_the_check_read_it(convert, letterboxed, suffix, transfer, base):
    output, _ = convert(letterboxed, suffix, dolby_vision=True, transfer=transfer, lossless=False)
    video = mediainfo(output)["Video"]
    assert video["HDR_Format"].startswith("Dolby Vision") and video["HDR_Format_Compatibility"].startswith(base)
    assert (video["HDR_Format_Profile"][:7], video["HDR_Format_Level"][:2]) == ("dvhe.08", "01")
    lights = [each[1][:3] for each in blocks_of(output)]
    assert lights == [lights[0]] * 12 + [lights[-1]] * 13 and lights[0][2] > lights[-1][2]
    assert list(dolby_findings(output).values()) == ["pass"] * 3 and hdrtv.check(output).verdict != "fail"


def test_it_measures_each_shot_inside_the_bars_in_chunks_and_beside_hdr10plus(convert, letterboxed):
    plain, _ = convert(letterboxed, ".mp4", model="kunet-fast")
    output, result = convert(
        letterboxed, ".mp4", model="kunet-fast", dolby_vision=True, hdr10plus=True, chunk_seconds=0.3
    )
    assert_same_video(output, plain)
    assert "2094-40" in str(ffprobe(output, "-show_frames")["frames"][-1])
    signal = (np.array([planes[0][16:-16] for planes in read_frames(output)]) - 64) / 876 * 4095
    found = list(blocks_of(output))
    for blocks, shot in (found[0], signal[:12]), (found[-1], signal[12:]):
        assert blocks[1][:3] == pytest.approx((12, max(2081, shot.max()), max(1229, shot.mean())), abs=12)
        assert blocks[5] == (0, 0, 16, 16) and blocks[6] == (1000, 1, result.max_cll, result.max_fall)


def test_the_check_finds_each_fault(convert, letterboxed, monkeypatch):
    output, _ = convert(letterboxed, ".mp4", dolby_vision=True)
    whole = output.read_bytes()
    rpu = (last := packets(output, "video")[0][-1])[last.rindex(b"\x7c\x01\x19") :]
    record = whole[whole.index(b"dvvC") :][:9]
    for old, new, name in [
        (rpu, rpu[:-3] + bytes([rpu[-3] ^ 1]) + rpu[-2:], "RPUs"),
        (rpu, b"\x7a" + rpu[1:], "RPUs"),
        (record, b"free" + record[4:], "record"),
        (record, record[:-1] + b"\x40", "record"),
    ]:
        output.write_bytes(whole.replace(old, new, 1))
        assert [key for key, status in dolby_findings(output).items() if status == "fail"] == [f"Dolby Vision {name}"]
    for wrong in dolby.Light(0, 3700, 1229), dolby.Light(0, 2081, 2080):
        monkeypatch.setattr(dolby.Light, "of", lambda *_, wrong=wrong: wrong)
        assert dolby_findings(convert(letterboxed, dolby_vision=True)[0])["Dolby Vision L1"] == "fail"


@pytest.mark.parametrize(
    ("suffix", "options"), [(".ts", {}), (".y4m", {}), (".mkv", {"codec": "av1"}), (".mkv", {"transfer": "sdr"})]
)
def test_other_outputs_are_refused(convert, letterboxed, suffix, options):
    with pytest.raises(hdrtv.SettingError, match=r"(?i)dolby.vision"):
        convert(letterboxed, suffix, dolby_vision=True, **options)
