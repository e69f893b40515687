"""What a source says of itself and of its tracks travels wherever the container has a place for it."""

import json
import subprocess

import av
import pytest

import hdrtv
from tests.conftest import need
from tests.tools import cues, ffmpeg, ffprobe, packets

PICTURE = ["-f", "lavfi", "-i", "testsrc2=s=64x32:r=25:d=0.4"]
TONE = ["-f", "lavfi", "-i", "sine=d=0.4:r=48000"]
containers = pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov"])


def tool(*arguments):
    need(arguments[0])
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True).stdout


def mkvmerge(path, *arguments, before=()):
    ffmpeg(*PICTURE, *TONE, "-c:a", "pcm_s16le", plain := path.with_name("plain.mov"))
    tool("mkvmerge", "-q", "-o", path, *before, plain, *arguments)
    return path


def mediainfo(path, kind):
    tracks = json.loads(tool("mediainfo", "--Output=JSON", path))["media"]["track"]
    return [track for track in tracks if track["@type"] == kind]


@containers
def test_bcp_47_languages(convert, tmp_path, suffix):
    path, _ = convert(mkvmerge(tmp_path / "in.mkv", before=["--language", "1:zh-Hant"]), suffix)
    if suffix != ".mkv":  # And back, since no other reader here knows MP4's box for them.
        assert b"elng\0\0\0\0zh-Hant\0" in path.read_bytes()
        path, _ = convert(path, source_transfer="bt1886")
    assert json.loads(tool("mkvmerge", "-J", path))["tracks"][1]["properties"]["language_ietf"] == "zh-Hant"


def chapter(start, name, inner=""):
    title = f"<ChapterDisplay><ChapterString>{name}</ChapterString></ChapterDisplay>"
    return f"<ChapterAtom><ChapterTimeStart>00:00:00.{start}</ChapterTimeStart>{title}{inner}</ChapterAtom>"


def test_nested_chapters_even_at_the_end_of_the_file(convert, tmp_path):
    atoms = chapter(0, "Act", chapter(0, "One") + chapter(2, "Two" * 2000)) + chapter(3, "End")
    (tmp_path / "in.xml").write_text(
        f'<?xml version="1.0"?>\n<Chapters><EditionEntry>{atoms}</EditionEntry></Chapters>'
    )
    tool("mkvpropedit", source := mkvmerge(tmp_path / "in.mkv"), "--chapters", tmp_path / "in.xml")
    listed = [tool("mkvextract", each, "chapters") for each in (source, convert(source, drop="audio")[0])]
    assert [line for line in listed[0].split() if "Time" not in line] == [
        line for line in listed[1].split() if "Time" not in line
    ]
    excerpt = tool("mkvextract", convert(source, start=0.24, drop="audio")[0], "chapters")
    assert "One" not in excerpt and "Two" in excerpt and "00:00:00.06" in excerpt
    flat = ffprobe(convert(source, ".mp4")[0], "-show_chapters")["chapters"]
    assert [each["tags"]["title"][:8] for each in flat] == ["Act: One", "TwoTwoTw", "End"]


@containers
def test_360_and_3d(convert, tmp_path, suffix):
    layout = ["--projection-type", "0:1", "--projection-pose-yaw", "0:90", "--stereo-mode", "0:3"]
    path, _ = convert(mkvmerge(tmp_path / "in.mkv", before=layout), suffix)
    stream = ffprobe(path, "-show_streams")["streams"][0]
    found = {key: value for each in stream["side_data_list"] for key, value in each.items()}
    assert (found["projection"], found["yaw"], found["type"]) == ("equirectangular", 90, "top and bottom")
    assert found["max_content"] > 0


@containers
def test_a_phones_date_and_place_and_a_reel_name(convert, tmp_path, suffix):
    tags = {"com.apple.quicktime.location.ISO6709": "+00.0000-030.0000/", "title": "Harbour"}
    tags |= {"com.apple.quicktime.creationdate": "2020-01-02T04:04:05+0100"}
    words = [word for pair in tags.items() for word in ("-metadata", "=".join(pair))]
    reel = ["-timecode", "01:00:00:00", "-metadata:s:v", "reel_name=A001"]
    ffmpeg(*PICTURE, *words, *reel, "-movflags", "use_metadata_tags", tmp_path / "in.mov")
    report = ffprobe(convert(tmp_path / "in.mov", suffix, keep_location=True)[0], "-show_format", "-show_streams")
    assert {*tags.values(), "A001"} <= {
        text for each in (report["format"], *report["streams"]) for text in each["tags"].values()
    }


def test_the_mono_tracks_of_one_mix_play_together_and_keep_their_labels(convert, tmp_path):
    channels = "[1]asplit=3[a][b][c];[a]pan=FL|c0=c0[A];[b]pan=FR|c0=c0[B];[c]pan=LFE|c0=c0[C]"
    tracks = ["-map", 0, "-map", "[A]", "-map", "[B]", "-map", "[C]", "-map", 1, "-metadata:s:a:3", "language=fra"]
    ffmpeg(*PICTURE, *TONE, "-filter_complex", channels, *tracks, "-c:a", "pcm_s24le", source := tmp_path / "in.mov")
    paths = {suffix: convert(source, suffix)[0] for suffix in (".mov", ".mp4", ".mkv")}
    for path in paths.values():
        with av.open(path) as container:
            assert [bool(stream.disposition & 1) for stream in container.streams.audio] == [True, True, True, False]
    mix = mediainfo(paths[".mov"], "Audio")[:3]
    assert [(each["ChannelLayout"], each.get("AlternateGroup")) for each in mix] == [
        ("L", None),
        ("R", None),
        ("LFE", None),
    ]
    assert [each.get("Title") for each in mediainfo(paths[".mkv"], "Audio")] == ["FL", "FR", "LFE", None]


def test_a_spatial_track_stays_in_mov_and_gives_way_elsewhere(convert, tmp_path):
    source = tmp_path / "in.mov"
    ffmpeg(*PICTURE, *TONE, "-map", 0, "-map", 1, "-map", 1, "-c:a:0", "aac", "-c:a:1", "alac", source)
    source.write_bytes(source.read_bytes().replace(b"alac", b"apac"))
    path, _ = convert(source, ".mov")
    path.write_bytes(path.read_bytes().replace(b"apac", b"alac"))
    assert packets(path) == packets(source) and ffmpeg("-i", path, "-map", "0:a:1", "-f", "s16le", "-")
    assert "spatial version" in "".join(convert(source)[1].notices)
    with pytest.raises(hdrtv.OutputError, match=r"cannot hold track 2 \(audio, apac\).* write \.mov"):
        convert(source, drop=1)


def test_webvtt_from_mkvmerge(convert, tmp_path):
    cue = "00:00:00.000 --> 00:00:00.300 line:10%\n<v Ann>1 &lt; 2 {sighs}"
    (tmp_path / "in.vtt").write_text(f"WEBVTT\n\n{cue}\n")
    source = mkvmerge(tmp_path / "in.mkv", tmp_path / "in.vtt")
    tool("mkvextract", convert(source, drop="audio")[0], "tracks", f"1:{tmp_path / 'out.vtt'}")
    assert "line:10%\n<v Ann>1 &lt; 2 {sighs}" in (tmp_path / "out.vtt").read_text()
    assert b"\0\x0d1 < 2 {sighs}" in packets(convert(source, ".mp4")[0], "subtitle")[0]


def test_words_that_look_like_markup_and_the_last_cue_survive_both_ways(convert, tmp_path):
    words = ["{laughs} a < b and c > d", "<sighs> 100% & more", "The end"]
    times = ["00,000 --> 00:00:00,100", "00,100 --> 00:00:00,200", "00,360 --> 00:00:02,000"]
    text = "".join(
        f"{n}\n00:00:{time}\n{{\\an8}}<i>{line}</i>\n\n"
        for n, (time, line) in enumerate(zip(times, words, strict=True))
    )
    (tmp_path / "in.srt").write_text(text)
    timed, _ = convert(mkvmerge(tmp_path / "in.mkv", tmp_path / "in.srt"), ".mp4", drop="audio")
    assert [packet[2:].decode() for packet in packets(timed, "subtitle")[0] if packet[2:]] == words
    again = {suffix: cues(convert(timed, suffix, source_transfer="bt1886")[0]) for suffix in (".mkv", ".mov")}
    assert [each[-1] for each in again.values()] == [(0.36, 2, "The end")] * 2
    assert "sighs" in again[".mkv"][1][2] and "b and c" in again[".mkv"][0][2]
