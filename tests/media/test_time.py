from fractions import Fraction

import numpy as np
import pytest

import hdrtv
from hdrtv.media.timecode import retime
from tests.tools import ffmpeg, ffprobe, flash_and_beep, frame_times, grey_frame, read_frames, write_clip

containers = pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov"])
NTSC = Fraction(30000, 1001)


def video_stream(path):
    return ffprobe(path, "-show_streams", "-select_streams", "V")["streams"][0]


@containers
@pytest.mark.parametrize(
    ("name", "after_first_frame"),
    [
        ("time_vfr.mp4", 2.5),
        ("time_audio_late.mkv", 1),
        ("time_video_late.mkv", 0.6),
        ("time_edit_list.mp4", 0.6),
        ("time_clock_wrap.ts", 1),
    ],
)
def test_frames_keep_their_times_and_sound_stays_in_sync(cases, convert, suffix, name, after_first_frame):
    path, _ = convert(cases / name, suffix)
    flash, beep, first = flash_and_beep(path)
    assert beep == pytest.approx(flash, abs=0.003)
    assert flash - first == pytest.approx(after_first_frame, abs=1.01e-3)
    assert 0 <= first < 0.5
    source_times = frame_times(cases / name)
    np.testing.assert_allclose(frame_times(path) - first, source_times - source_times[0], atol=1.01e-3)


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_a_millisecond_clock_gives_back_a_constant_rate(cases, convert, suffix):
    path, _ = convert(cases / "time_23976.mkv", suffix)
    assert video_stream(path)["avg_frame_rate"] == "24000/1001"
    np.testing.assert_allclose(np.diff(frame_times(path)), 1001 / 24000, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "codec"), [("in.avi", "libx264"), ("in.avi", "mpeg4"), ("in.h264", "libx264"), ("in.mpg", "mpeg2video")]
)
def test_b_frames_with_no_times_of_their_own(convert, tmp_path, name, codec):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=64x64:d=1", "-c:v", codec, "-bf", "2", tmp_path / name)
    times = frame_times(convert(tmp_path / name)[0])
    np.testing.assert_allclose(times - times[0], np.arange(25) / 25, atol=1e-6)
    assert times[0] < 0.05


def test_recordings_joined_end_to_end(cases, convert, tmp_path):
    part = ffmpeg("-i", cases / "time_audio_late.mkv", "-c:v", "copy", "-c:a", "mp2", "-f", "mpegts", "-")
    (tmp_path / "in.ts").write_bytes(part * 2)
    path, result = convert(tmp_path / "in.ts", ".mp4")
    assert result.frames == 100 and np.diff(frame_times(path)).max() < 0.1
    flash, beep, _ = flash_and_beep(convert(tmp_path / "in.ts", start=2.2)[0])
    assert beep == pytest.approx(flash, abs=0.003)


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    """Ten seconds in which brightness counts the frames, but for a flash and a beep at 7 s."""
    folder = tmp_path_factory.mktemp("counting")
    frames = [grey_frame(np.full((32, 32), 235 if index == 175 else 20 + index // 2)) for index in range(250)]
    beep = "aevalsrc='0.5*sin(2000*PI*t)*between(t,7,7.1)':s=48000:d=10"
    common = ["-i", write_clip(folder / "raw.mkv", frames), "-f", "lavfi", "-i", beep, "-timecode", "10:00:00:00"]
    for name, audio in (("in.mov", "pcm_s16le"), ("in.mkv", "flac"), ("in.ts", "aac"), ("in.avi", "pcm_s16le")):
        gop = ["-g", "30", "-sc_threshold", "0", "-x264-params", "open-gop=1", "-bf", "0" if name == "in.avi" else "3"]
        ffmpeg(*common, "-c:v", "libx264", "-qp", "1", *gop, "-c:a", audio, folder / name)
    return folder


@pytest.mark.parametrize("name", ["in.mov", "in.mkv", "in.ts", "in.avi"])
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_an_excerpt_has_exactly_its_frames_in_sync(counting, convert, name, suffix):
    whole = convert(counting / name)[0]
    path, result = convert(counting / name, suffix, start="0:06.4", duration=2)
    first = np.searchsorted(frame_times(whole), 6.399)
    np.testing.assert_equal(read_frames(path), read_frames(whole)[first : first + 50])
    flash, beep, first_time = flash_and_beep(path)
    assert beep == pytest.approx(flash, abs=0.003)
    assert first_time < 0.11 and result.frames == 50
    assert float(ffprobe(path, "-show_format")["format"]["duration"]) < 2.25
    assert timecode_of(path) == (set() if name == "in.ts" else {"10:00:06:10"})  # A transport stream has none.


def test_an_excerpt_past_the_end_is_refused(counting, convert):
    with pytest.raises(hdrtv.InputError, match="--start"):
        convert(counting / "in.mov", start=11)


def timecode_of(path):
    report = ffprobe(path, "-show_format", "-show_streams")
    tags = [each.get("tags", {}) for each in (*report["streams"], report["format"])]
    return {value for each in tags for key, value in each.items() if key.lower() == "timecode"}


@containers
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("colour_prores422_timecode.mov", {}, "00:59:59;28"),
        ("colour_prores422_timecode.mov", {"deinterlace": "on"}, "00:59:59;56"),
        ("colour_prores422_timecode.mov", {"start": 0.1}, "01:00:00;01"),
        ("colour_dnxhr.mxf", {}, "10:00:00:00"),
    ],
)
def test_timecode_stays_right(cases, convert, suffix, name, options, expected):
    assert timecode_of(convert(cases / name, suffix, **options)[0]) == {expected}


@pytest.mark.parametrize(
    ("label", "new_rate", "frames_later", "expected"),
    [
        ("00:00:59;29", NTSC, 1, "00:01:00;02"),
        ("00:09:59;29", NTSC, 1, "00:10:00;00"),
        ("00:00:00;00", NTSC, 107892, "01:00:00;00"),
        ("00:01:00;02", 2 * NTSC, 0, "00:01:00;04"),
        ("23:59:59:29", NTSC, 1, "00:00:00:00"),
    ],
)
def test_drop_frame_counting(label, new_rate, frames_later, expected):
    assert retime(label, NTSC, new_rate, frames_later / new_rate) == expected


def bar_positions(path):
    return np.array([np.flatnonzero(planes[0][30] > 400).mean() for planes in read_frames(path)])


@pytest.mark.parametrize(
    ("order", "name", "codec"),
    [
        ("tff", "in.ts", "mpeg2video"),
        ("bff", "in.ts", "mpeg2video"),
        ("bff", "in.mp4", "libx264"),
        ("bff", "in.mov", "v210"),
    ],
)
def test_interlaced_motion_comes_out_even_and_forward(convert, tmp_path, order, name, codec):
    bar = "nullsrc=s=192x64:r=50:d=0.4,format=yuv420p,geq=lum='if(between(X,8*N,8*N+15),235,16)':cb=128:cr=128"
    flags = ["-flags", "+ildct", "-field_order", order[0] * 2, "-q:v", "2"]
    ffmpeg(
        "-f", "lavfi", "-i", bar, "-vf", f"interlace=scan={order}:lowpass=off", "-c:v", codec, *flags, tmp_path / name
    )
    path, _ = convert(tmp_path / name, ".mp4")
    np.testing.assert_allclose(np.diff(bar_positions(path))[1:-1], 8, atol=1)
    assert video_stream(path)["avg_frame_rate"] == "50/1"
    assert convert(tmp_path / name, deinterlace="off", codec="ffv1")[1].frames == 10


def test_frames_with_no_combing_are_repeated_whole(convert, tmp_path):
    from tests.conftest import SAMPLE

    ffmpeg(
        "-i",
        SAMPLE,
        "-an",
        "-vf",
        "select='not(mod(n,8))',setpts=N/25/TB,scale=640:360,setfield=tff",
        "-c:v",
        "prores_ks",
        "-flags",
        "+ildct",
        tmp_path / "in.mov",
    )
    doubled, plain = (read_frames(convert(tmp_path / "in.mov", deinterlace=mode)[0]) for mode in ("auto", "off"))
    np.testing.assert_equal(doubled[::2], plain)
    np.testing.assert_equal(doubled[1::2], plain)


def test_a_file_that_turns_interlaced_is_interlaced_throughout(convert, tmp_path):
    source = ["-f", "lavfi", "-i", "testsrc2=s=64x64:d=1", "-c:v", "mpeg2video", "-f", "mpeg2video"]
    (tmp_path / "in.m2v").write_bytes(ffmpeg(*source, "-") + ffmpeg(*source, "-flags", "+ildct+ilme", "-top", "1", "-"))
    ffmpeg("-fflags", "+genpts", "-i", tmp_path / "in.m2v", "-c", "copy", tmp_path / "in.mov")
    assert convert(tmp_path / "in.mov")[1].frames == 100


@pytest.mark.parametrize("name", ["in.mpg", "in.m2v", "in.mkv"])
def test_soft_pulldown_gives_the_films_frames(convert, tmp_path, name):
    film = ["-f", "lavfi", "-i", "testsrc2=s=64x64:r=30000/1001", "-frames:v", "48"]
    stream = bytearray(ffmpeg(*film, "-c:v", "mpeg2video", "-flags", "+ildct", "-f", "mpeg2video", "-"))
    extensions = [
        at + 4 for at in range(len(stream)) if stream[at : at + 4] == b"\0\0\1\xb5" and stream[at + 4] >> 4 == 8
    ]
    for index, at in enumerate(extensions):  # Top field first, repeat first field, and progressive frame.
        stream[at + 3] = stream[at + 3] & 0x7D | (0x82, 0x00, 0x02, 0x80)[index % 4]
        stream[at + 4] |= 0x80
    (tmp_path / "in.m2v").write_bytes(stream)
    if name != "in.m2v":
        ffmpeg("-fflags", "+genpts", "-i", tmp_path / "in.m2v", "-c", "copy", tmp_path / name)
    path, result = convert(tmp_path / name, ".mp4")
    assert result.frames == 48
    np.testing.assert_allclose(np.diff(frame_times(path)), 1001 / 24000, atol=1e-9)
