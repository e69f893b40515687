"""What players and broadcasters' tools read beside the picture: shape, tier, brands, tables, clocks and labels."""

import json
import subprocess
from itertools import pairwise

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.media.write.containers import CONTAINERS
from tests.clips import make_clip
from tests.tools import ffmpeg, ffprobe, frame_times, mediainfo, packets, pcm, read_frames, sounds

LOSSY = {"lossless": False}
PAIRS = [(suffix, codec) for suffix, container in CONTAINERS.items() for codec in container.codecs]


@pytest.mark.parametrize(("suffix", "codec"), PAIRS)
def test_pixel_aspect_is_kept(convert, tmp_path, suffix, codec):
    source = make_clip(tmp_path / "in.mp4", "-an", seconds=0.08, size="256x144", filters="setsar=64/45")
    output, _ = convert(source, suffix, codec=codec, transfer="sdr" if codec == "h264" else "pq", **LOSSY)
    assert ffprobe(output, "-show_streams")["streams"][0]["sample_aspect_ratio"] == "64:45"
    assert float(mediainfo(output)["Video"]["DisplayAspectRatio"]) == pytest.approx(256 * 64 / 45 / 144, abs=0.002)


def test_the_main_tier_of_a_higher_level_comes_before_the_high_tier(convert, tmp_path):
    source = make_clip(
        tmp_path / "in.mkv", "-c:v", "ffv1", "-an", seconds=4, size="320x240", filters="noise=alls=99:allf=t"
    )
    output, _ = convert(source, ".mp4", bitrate="19M", **LOSSY)
    video = mediainfo(output)["Video"]
    assert int(video["BitRate"]) > 16e6 and (video["Format_Level"], video["Format_Tier"]) == ("4.1", "Main")


@pytest.mark.parametrize("hdr10plus", [True, False])
def test_mp4_with_hdr10plus_has_its_brand_and_passes_the_check(convert, tmp_path, hdr10plus):
    source = make_clip(tmp_path / "in.mp4", seconds=0.4, size="256x144")
    output, _ = convert(source, ".mp4", hdr10plus=hdr10plus, model="kunet-fast", preset="medium", **LOSSY)
    assert ("cdm4" in ffprobe(output, "-show_format")["format"]["tags"]["compatible_brands"]) == hdr10plus
    assert hdrtv.check(output).verdict != "fail" and packets(output) == packets(source)


def transport_packets(path):
    return np.fromfile(path, np.uint8).reshape(-1, 188).astype(int)


@pytest.mark.parametrize("rate", ["5", "24000/1001", "25", "50"])
def test_clock_references_are_at_most_40_ms_apart_and_counters_run_on(convert, tmp_path, rate):
    source = make_clip(tmp_path / "in.mkv", "-c:a", "mp2", seconds=1.5, rate=rate)
    output, _ = convert(source, ".ts")
    all_packets = transport_packets(output)
    clocks = [int.from_bytes(bytes(list(p[6:11]))) >> 7 for p in all_packets if p[3] & 32 and p[4] and p[5] & 16]
    assert 0 < np.diff(clocks).min() <= np.diff(clocks).max() <= 3600 and clocks[-1] - clocks[0] > 90_000
    video = [p for p in all_packets if (p[1] & 31) << 8 | p[2] == 256]
    assert all((later[3] - earlier[3]) & 15 == bool(later[3] & 16) for earlier, later in pairwise(video))
    assert len(read_frames(output)) == len(read_frames(source)) and packets(output) == packets(source)


@pytest.mark.parametrize(("system", "sound_type", "transfer"), [("dvb", 0x06, "14"), ("atsc", 0x81, "18")])
def test_a_transport_stream_keeps_to_one_system(convert, tmp_path, system, sound_type, transfer):
    source = make_clip(tmp_path / "in.mkv", "-c:a", "ac3", seconds=0.4)
    output, _ = convert(source, ".ts", transfer="hlg", **({"ts_system": system} if system == "atsc" else {}))
    tables = {(p[1] & 31) << 8 | p[2]: bytes(list(p)) for p in transport_packets(output)}
    assert (0x11 in tables) == (system == "dvb") and bytes([sound_type, 0xE1, 1]) in tables[0x1000]
    trace = ["ffmpeg", "-i", output, "-an", "-c", "copy", "-bsf:v", "trace_headers", "-f", "null", "-"]
    lines = subprocess.run(trace, capture_output=True, text=True).stderr.splitlines()
    assert {line.split()[-1] for line in lines if " transfer_characteristics" in line} == {transfer}
    assert any("preferred_transfer" in line and line.endswith("18") for line in lines)
    assert {each.name: each.status for each in hdrtv.check(output).findings}["Transfer"] == "pass"


@pytest.mark.parametrize(
    ("layout", "labels"), [("stereo", "L R"), ("5.1", "L R C LFE Ls Rs"), ("7.1", "L R C LFE Lss Rss Lrs Rrs")]
)
def test_each_track_of_an_mxf_says_which_channel_it_holds(convert, tmp_path, layout, labels):
    sound = ["-af", f"aformat=channel_layouts={layout}", "-c:a", "pcm_s24le", "-metadata:s:a", "title=Mix"]
    output, _ = convert(make_clip(tmp_path / "in.mov", *sound, seconds=0.2, size="256x144"), ".mxf", codec="dnxhr")
    names = [each["tags"]["track_name"] for each in ffprobe(output, "-show_streams", "-select_streams", "a")["streams"]]
    assert names == [f"Mix: {label}" for label in labels.split()]
    report = json.loads(subprocess.run(["mediainfo", "--Output=JSON", output], capture_output=True).stdout)
    told = [each["ChannelLayout"] for each in report["media"]["track"] if each["@type"] == "Audio"]
    assert told[:4] == labels.split()[:4] and len(set(told)) == len(names) and b"room" not in output.read_bytes()


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov", ".ts"])
def test_aac_with_no_configuration_in_its_header_is_carried(convert, tmp_path, suffix):
    stream, source = make_clip(tmp_path / "in.ts", "-c:a", "aac", "-ac", 2, seconds=0.4), tmp_path / "in.mp4"
    ffmpeg("-i", stream, "-c", "copy", "-bsf:a", "aac_adtstoasc", "-movflags", "frag_keyframe+empty_moov", source)
    assert not av.open(str(source)).streams.audio[0].codec_context.extradata
    assert pcm(convert(source, suffix)[0]) == pcm(source)


@pytest.mark.parametrize("seed", range(12))
def test_mxf_keeps_all_the_sound_in_step_with_the_picture(convert, tmp_path, seed):
    """Tracks start and end seconds apart, have gaps, and come in packets of uneven lengths."""
    rng, suffix = np.random.default_rng(seed), [".mkv", ".nut", ".mov"][seed % 3]
    white = "color=black:s=256x120:r=25:d=0.4,drawbox=c=white:t=fill:enable='eq(n,5)'"
    inputs, count = ["-itsoffset", rng.choice([0, 1.2]), "-f", "lavfi", "-i", white], rng.integers(1, 4)
    for number in range(count):
        noise = f"anoisesrc=d={rng.choice([0.3, 1, 3])}:r=48000:seed={number}:n={rng.integers(2, 60) * 48}"
        gaps = ",aselect='not(between(t,0.1,0.2)+between(t,1,2.5))'" * (suffix != ".mov" and rng.random() < 0.5)
        inputs += ["-itsoffset", rng.choice([0, 0.25, 2]), "-f", "lavfi", "-i", noise + gaps]
    maps = [word for number in range(count + 1) for word in ("-map", number)]
    coding = ["-c:v", "mjpeg", "-c:a", "pcm_s16le", "-vsync", "passthrough"]
    ffmpeg(*inputs, *maps, *coding, source := tmp_path / f"in{suffix}")
    output, _ = convert(source, ".mxf", codec="dnxhr")
    before, after = (
        frame_times(path)[np.argmax([each[0].mean() for each in read_frames(path)])] for path in (source, output)
    )
    ours = [each.samples[:, 0] for each in sounds(output)]
    with av.open(str(source)) as container:
        for packet in (each for each in container.demux(*container.streams.audio) if each.size):
            expected = np.frombuffer(packet, "<i2") / 32768
            at = round((packet.pts * float(packet.time_base) - before + after) * 48000)
            np.testing.assert_array_equal(ours[packet.stream.index - 1][at : at + len(expected)], expected)
    assert {len(each) for each in ours} == {1920 * len(frame_times(output))}
