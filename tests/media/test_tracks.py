import pytest

import hdrtv
from tests.tools import captions, cues, ffmpeg, ffprobe, packets, pcm

FLAGS = ("default", "forced", "visual_impaired")


def labels(path, kind):
    streams = [each for each in ffprobe(path, "-show_streams")["streams"] if each["codec_type"] == kind]
    return [
        (
            each["tags"].get("language"),
            each["tags"].get("title"),
            each.get("channel_layout"),
            *map(each["disposition"].get, FLAGS),
        )
        for each in streams
    ]


def chapters(path):
    found = ffprobe(path, "-show_chapters")["chapters"]
    return [(round(float(each["start_time"]), 1), each["tags"]["title"]) for each in found]


def test_mkv_keeps_everything(cases, convert):
    source = cases / "streams_everything.mkv"
    path, _ = convert(source)
    for kind in ("audio", "subtitle"):
        assert packets(path, kind) == packets(source, kind)
        assert labels(path, kind) == labels(source, kind)
    assert chapters(path) == [(0, "Opening"), (1, "Act 1")]
    report = ffprobe(path, "-show_format", "-show_streams")
    assert report["format"]["tags"]["title"] == "Episode 1"
    assert [each["tags"]["filename"] for each in report["streams"][6:]] == ["notes.txt", "cover.jpg"]
    assert packets(path, "video")[1] == packets(source, "video")[1]


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_quicktime_keeps_sound_words_and_chapters_and_reports_the_rest(cases, convert, suffix):
    source = cases / "streams_everything.mkv"
    path, result = convert(source, suffix)
    assert packets(path)[:2] == packets(source)[:2] and pcm(path, 2) == pcm(source, 2)
    assert [each[0] for each in labels(path, "audio")] == ["eng", "fre", "ger"]
    assert [each[3] for each in labels(path, "audio")] == [0, 1, 0]
    assert [cues(path, track) for track in (0, 1)] == [cues(source, track) for track in (0, 1)]
    assert chapters(path) == [(0, "Opening"), (1, "Act 1")]
    assert "notes.txt" in "".join(result.notices) and "styling" in "".join(result.notices)


@pytest.mark.parametrize(("suffix", "codecs"), [(".mkv", ["subrip"]), (".mp4", ["mov_text", "bin_data"])])
def test_timed_text_and_its_chapter_track(cases, convert, suffix, codecs):
    source = cases / "streams_mov_text.mp4"
    path, result = convert(source, suffix)
    assert [each["codec_name"] for each in ffprobe(path, "-show_streams")["streams"][2:]] == codecs
    assert cues(path) == cues(source) != [] and len(chapters(path)) == 2
    assert "left out" not in "".join(result.notices)


def test_overlapping_cues_keep_their_words_and_times(cases, convert, tmp_path):
    (tmp_path / "in.srt").write_text(
        "1\n00:00:00,200 --> 00:00:01,000\n<i>One</i>\n\n2\n00:00:00,600 --> 00:00:01,400\nTwo\n"
    )
    ffmpeg("-i", cases / "time_23976.mkv", "-i", tmp_path / "in.srt", "-c", "copy", tmp_path / "in.mkv")
    assert cues(convert(tmp_path / "in.mkv", ".mp4")[0]) == [
        (0.2, 0.6, "One"),
        (0.6, 1.0, "One\nTwo"),
        (1.0, 1.4, "Two"),
    ]


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_an_excerpt_cuts_cues_and_chapters_to_fit(cases, convert, suffix):
    path, _ = convert(cases / "streams_mov_text.mp4", suffix, start=0.4, duration=1, drop="audio")
    assert [(pytest.approx(start, abs=0.03), text) for start, _, text in cues(path)] == [(0, "Hello"), (0.8, "Goodbye")]
    assert chapters(path) == [(0, "Opening"), (0.6, "Act 1")]
    assert packets(path) == []


@pytest.mark.parametrize("suffix", [".mkv", ".mov", ".mp4"])
@pytest.mark.parametrize("name", ["streams_pcm_surround.mov", "colour_dnxhr.mxf"])
def test_pcm_is_bit_exact(cases, convert, name, suffix):
    path, _ = convert(cases / name, suffix)
    assert [b"".join(track) for track in packets(path)] == [b"".join(track) for track in packets(cases / name)]
    if suffix == ".mov" and "surround" in name:
        assert [each[2] for each in labels(path, "audio")] == ["5.1", "stereo"]


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
def test_broadcast_pcm_is_unpacked_without_loss(cases, convert, tmp_path, suffix):
    tone = ["-f", "lavfi", "-i", "anoisesrc=d=2:r=48000:seed=1", "-ac", "2", "-sample_fmt", "s32"]
    ffmpeg("-i", cases / "time_23976.mkv", *tone, "-c:v", "copy", "-c:a", "s302m", "-strict", "-2", tmp_path / "in.ts")
    assert pcm(convert(tmp_path / "in.ts", suffix)[0]) == pcm(tmp_path / "in.ts")


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_aac_from_a_transport_stream_plays(cases, convert, suffix):
    assert pcm(convert(cases / "time_clock_wrap.ts", suffix)[0]) == pcm(cases / "time_clock_wrap.ts")


def test_a_track_that_cannot_travel_stops_the_job_and_names_the_ways_out(cases, convert, tmp_path):
    ffmpeg("-i", cases / "time_vfr.mp4", "-c:v", "copy", "-c:a", "libvorbis", tmp_path / "in.mkv")
    with pytest.raises(hdrtv.OutputError, match=r"cannot hold track 1 \(audio, vorbis\).* write \.mkv.* --drop 1"):
        convert(tmp_path / "in.mkv", ".mov", on_progress=pytest.fail)
    assert "dropped track 1" in convert(tmp_path / "in.mkv", ".mov", drop=[1])[1].notices[0]
    with pytest.raises(hdrtv.SettingError, match="--drop 7"):
        convert(tmp_path / "in.mkv", drop="7")


def test_sound_that_no_container_holds_is_decoded(cases, convert, tmp_path):
    ffmpeg("-i", cases / "time_vfr.mp4", "-c:v", "copy", "-c:a", "adpcm_ms", tmp_path / "in.avi")
    assert pcm(convert(tmp_path / "in.avi")[0]) == pcm(tmp_path / "in.avi")


def test_bitmap_subtitles(shared, convert):
    source = shared / "cases" / "real" / "pgs_subtitles.mkv"
    assert packets(convert(source, lossless=False)[0], "subtitle") == packets(source, "subtitle")
    with pytest.raises(hdrtv.OutputError, match=r"pgs.* write \.mkv"):
        convert(source, ".mp4", on_progress=pytest.fail)


def test_a_caption_track_stays_in_mov_and_moves_into_the_video_elsewhere(cases, convert):
    source = cases / "streams_cea608.mov"
    assert packets(convert(source, ".mov")[0], "subtitle") == packets(source, "subtitle")
    path, _ = convert(source)
    assert b"".join(captions(path)) == b"".join(packets(source, "subtitle")[0])
    assert max(map(len, captions(path))) == 3  # One pair of bytes a frame, as line 21 has room for.
    with pytest.raises(hdrtv.OutputError, match=r"write \.mov"):
        convert(source, codec="ffv1")


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_captions_inside_the_video_stay_with_their_frames(shared, convert, suffix):
    source = shared / "cases" / "real" / "cea608_in_sei.ts"
    assert any(captions(source))
    assert captions(convert(source, suffix, lossless=False)[0]) == captions(source)
    assert not any(captions(convert(source, suffix, lossless=False, drop="captions")[0]))
    with pytest.raises(hdrtv.OutputError, match="--drop captions"):
        convert(source, suffix, codec="av1", on_progress=pytest.fail)
