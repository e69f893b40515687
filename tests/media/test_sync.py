"""Sound and picture keep their source times, whatever the container, the codecs and the rates."""

import os
import random

import av
import numpy as np
import pytest

import hdrtv
from tests.tools import ffmpeg, flash_and_beep, frame_times, sounds

LOSSY, PCM = ["aac", "ac3", "mp2"], ["pcm_s16le", "pcm_s24le"]
CONTAINERS = {
    ".mkv": (["libx264", "mpeg4", "ffv1"], [*LOSSY, *PCM, "truehd", "flac", "eac3", "dca", "libopus", "alac"]),
    ".mp4": (["libx264", "mpeg4"], ["aac", "ac3", "eac3", "alac", "libmp3lame"]),
    ".mov": (["libx264", "mjpeg"], ["aac", "ac3", *PCM, "pcm_s16be", "alac"]),
    ".ts": (["libx264", "mpeg2video"], [*LOSSY, "eac3", "s302m"]),
    ".vob": (["mpeg2video"], ["ac3", "mp2", "pcm_dvd"]),
    ".mxf": (["mpeg2video"], PCM),
    ".avi": (["mpeg4", "mjpeg"], ["ac3", "pcm_s16le"]),
}
BROADCAST_RATES = ["24000/1001", "25", "30000/1001", "50"]


def generated(folder, seed):
    rng = random.Random(seed)
    suffix = list(CONTAINERS)[seed % len(CONTAINERS)]
    picture = rng.choice(CONTAINERS[suffix][0])
    rate = rng.choice(BROADCAST_RATES + ["2", "15", "120"] * (picture != "mpeg2video"))
    inputs, coding = ["-f", "lavfi", "-i", f"testsrc2=s=64x48:r={rate}:d=1"], ["-map", 0, "-c:v", picture]
    for number in range(rng.randint(1, 3)):
        codec = rng.choice(CONTAINERS[suffix][1])
        only_48k = suffix in (".mxf", ".vob") or codec in ("s302m", "libopus")
        late, seconds = (0, 1) if suffix in (".mxf", ".avi") else (rng.choice([0, 0, 0.25]), rng.choice([0.7, 1, 1.5]))
        noise = f"anoisesrc=d={seconds}:r={48000 if only_48k else rng.choice([44100, 48000])}:seed={number}:a=0.3"
        inputs += ["-itsoffset", late, "-f", "lavfi", "-i", noise]
        channels = 2 if codec in ("mp2", "libmp3lame", "s302m", "libopus") else rng.choice([1, 2, 2, 6])
        coding += [
            "-map",
            number + 1,
            f"-c:a:{number}",
            codec,
            f"-ac:a:{number}",
            max(channels, 2 * (codec == "truehd")),
        ]
    ffmpeg(*inputs, *coding, "-strict", "-2", folder / f"in{suffix}")
    return folder / f"in{suffix}", rng.choice([".mkv", ".mp4", ".mov"])


def assert_same_sound_and_times(path, source):
    before, after = frame_times(source), frame_times(path)
    # Each of the two files may round to a millisecond.
    np.testing.assert_allclose(after - after[0], before - before[0], atol=2e-3)
    # FFmpeg stamps a VOB's PCM up to 5 ms off its samples, which MP4 and MOV can only count.
    for theirs, ours in zip(sounds(source), sounds(path), strict=True):
        assert ours.first - after[0] == pytest.approx(theirs.first - before[0], abs=2e-3)
        assert ours.last - after[0] == pytest.approx(
            theirs.last - before[0], abs=5e-3 if source.suffix == ".vob" else 2e-3
        )
        # FFmpeg decodes MP2 to 16 bits from some containers, and to floats from others.
        np.testing.assert_allclose(ours.samples, theirs.samples, rtol=0, atol=2 / 32768)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HDRTV_SYNC_SEEDS", 28))))
def test_every_track_keeps_its_times_and_its_sound(convert, tmp_path, seed):
    source, suffix = generated(tmp_path, seed)
    try:
        path, _ = convert(source, suffix)
    except hdrtv.OutputError as refusal:
        assert "write .mkv" in str(refusal)
        path, _ = convert(source)
    assert_same_sound_and_times(path, source)


def broadcast(path, seconds, *options, picture="null", sound="anull", codec="mp2"):
    """A clip that flashes and beeps one second before its end."""
    when = f"between(t,{seconds - 1.001},{seconds - 0.8})"
    frames = f"color=gray:s=32x32:r=5:d={seconds},drawbox=c=white:t=fill:enable='{when}',{picture}"
    beep = f"aevalsrc='0.5*sin(2000*PI*t)*{when}':s=48000:d={seconds},{sound}"
    coding = ["-c:v", "libx264", "-preset", "ultrafast", "-g", 5, "-c:a", codec, "-ac", 2, "-vsync", "passthrough"]
    ffmpeg("-f", "lavfi", "-i", frames, "-f", "lavfi", "-i", beep, *coding, "-strict", "-2", *options, path)
    return path


@pytest.mark.parametrize(
    ("gaps", "codec", "suffix"),
    [
        ("sound", "mp2", ".mkv"),
        ("sound", "s302m", ".mov"),
        ("picture", "mp2", ".mp4"),
        ("sound picture", "mp2", ".mkv"),
    ],
)
def test_a_gap_is_not_a_new_clock(convert, tmp_path, gaps, codec, suffix):
    filters = {"sound": "aselect='not(between(t,1,13))'", "picture": "select='not(between(t,1,13))'"}
    # A PES of its own for each packet of sound, or its time would be lost in the source itself.
    options = ["-pes_payload_size", 0]
    source = broadcast(tmp_path / "in.ts", 16, *options, codec=codec, **{name: filters[name] for name in gaps.split()})
    flash, beep, first = flash_and_beep(convert(source, suffix)[0])
    assert flash - first == pytest.approx(15, abs=2e-3) and beep == pytest.approx(flash, abs=5e-3)


@pytest.mark.parametrize("lost_seconds", [4, 15])
def test_a_transport_stream_that_lost_packets_is_damaged_however_many(convert, tmp_path, lost_seconds):
    data = broadcast(tmp_path / "in.ts", 20).read_bytes()
    first, last = (len(data) // 188 * seconds // 20 * 188 for seconds in (2, 2 + lost_seconds))
    (tmp_path / "in.ts").write_bytes(data[:first] + data[last:])
    with pytest.raises(hdrtv.InputError, match="damaged near"):
        convert(tmp_path / "in.ts")
    flash, beep, start = flash_and_beep(convert(tmp_path / "in.ts", salvage=True)[0])
    assert flash - start == pytest.approx(19, abs=2e-3) and beep == pytest.approx(flash, abs=5e-3)


@pytest.mark.parametrize("name", ["in.ts", "in.m2ts", "in.mpg"])
def test_recordings_that_are_joined_across_a_jump_ahead_play_on(convert, tmp_path, name):
    first = broadcast(tmp_path / name, 2, picture="drawbox=c=gray:t=fill", sound="volume=0", codec="ac3").read_bytes()
    (tmp_path / name).write_bytes(
        first + broadcast(tmp_path / name, 2, "-output_ts_offset", 600, codec="ac3").read_bytes()
    )
    path, result = convert(tmp_path / name)
    flash, beep, start = flash_and_beep(path)
    assert flash - start == pytest.approx(3, abs=0.05) and beep == pytest.approx(flash, abs=5e-3)
    assert "recordings were joined" in "".join(result.notices)


def test_repeated_frame_times_do_not_push_the_rest_later(convert, tmp_path):
    times = [0, 40, 40, 80, 120, 160, 160, 200, 240, 280, 320]
    with av.open(tmp_path / "in.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=32, height=32)
        for time in times:
            [packet] = stream.encode(av.VideoFrame(32, 32, "yuv420p"))
            packet.pts = packet.dts = time // 40
            container.mux(packet)
    found = frame_times(convert(tmp_path / "in.mkv")[0])
    assert len(found) == len(times) and np.diff(found).min() > 0 and found[-1] == pytest.approx(0.32)
