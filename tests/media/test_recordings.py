"""Broadcast recordings, discs and MXF masters: late and changing tracks, multiplexes, teletext and ancillary data."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

import hdrtv
from tests.media.transport import teletext_page, with_teletext
from tests.tools import captions, cues, ffmpeg, ffprobe, packets, read_frames, sounds

PICTURE = ["-f", "lavfi", "-i", "testsrc2=s=32x32:r=25:d=2"]
LONG = ["-f", "lavfi", "-i", "color=s=64x48:r=5:d=16,noise=alls=99:allf=t", "-f", "lavfi", "-i", "sine=d=16:r=48000"]


def tone(seconds, pitch=440):
    return ["-f", "lavfi", "-i", f"sine={pitch}:d={seconds}:r=48000"]


def bitmaps(path, *times):
    """PGS subtitles that show a white bar for 0.4 s from each time."""

    def segment(seconds, kind, body):
        return b"PG" + struct.pack(">IIBH", round(seconds * 90000), 0, kind, len(body)) + body

    window, rows, data = struct.pack(">BBHHHH", 1, 0, 0, 16, 32, 8), b"\0\xa0\1\0\0" * 8, b""
    for at in times:
        picture = b"\0\0\0\xc0" + (len(rows) + 4).to_bytes(3) + struct.pack(">HH", 32, 8) + rows
        shown = {22: struct.pack(">HHBHBBBBHBBHH", 32, 32, 16, 0, 128, 0, 0, 1, 0, 0, 0, 0, 16), 23: window}
        shown |= {20: bytes([0, 0, 1, 235, 128, 128, 255]), 21: picture, 128: b""}
        hidden = {22: struct.pack(">HHBHBBBB", 32, 32, 16, 1, 0, 0, 0, 0), 23: window, 128: b""}
        data += b"".join(
            segment(time, *each) for time, own in ((at, shown), (at + 0.4, hidden)) for each in own.items()
        )
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("muxer", "subtitles", "suffix"),
    [("dvd", "dvdsub", ".mkv"), ("dvd", "dvdsub", ".mp4"), ("mpegts", "dvbsub", ".mkv")],
)
def test_tracks_that_start_late_keep_every_packet(convert, tmp_path, muxer, subtitles, suffix):
    late = ["-itsoffset", 12, *tone(4), "-fix_sub_duration", "-i", bitmaps(tmp_path / "in.sup", 13, 15.4)]
    coding = [
        "-map",
        0,
        "-map",
        1,
        "-map",
        2,
        "-map",
        3,
        "-c:v",
        "mpeg2video",
        "-c:a",
        "ac3",
        "-b:a",
        "448k",
        "-c:s",
        subtitles,
    ]
    ffmpeg("-copyts", *LONG, *late, *coding, "-f", muxer, tmp_path / "in")
    ffmpeg("-copyts", *LONG, *late, *coding, tmp_path / "whole.mkv")
    path, _ = convert(tmp_path / "in", suffix)
    assert packets(path) == packets(tmp_path / "whole.mkv")
    assert sounds(path)[1].first == pytest.approx(12, abs=0.01)
    shown = [each for each in ffprobe(path, "-show_frames", "-select_streams", "s")["frames"] if each["num_rects"]]
    assert [float(each["pts_time"]) for each in shown] == pytest.approx([13, 15.4], abs=0.01)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_track_that_never_starts_is_left_out(convert, tmp_path, suffix):
    ffmpeg(*PICTURE, *tone(2), "-map", 0, "-map", 1, "-map", 1, "-c:a", "aac", tmp_path / "whole.ts")
    cells = np.frombuffer((tmp_path / "whole.ts").read_bytes(), np.uint8).reshape(-1, 188)
    cells[(cells[:, 1] & 31 != 1) | (cells[:, 2] != 2)].tofile(tmp_path / "in.ts")
    path, result = convert(tmp_path / "in.ts", suffix)
    assert len(sounds(path)) == 1 and "track 2 (audio, aac), which holds nothing" in "".join(result.notices)


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
def test_aac_that_changes_its_channels_keeps_every_sample(convert, tmp_path, suffix):
    parts = [ffmpeg(*tone(0.6), "-ac", channels, "-f", "adts", "-") for channels in (2, 6, 2)]
    (tmp_path / "in.aac").write_bytes(b"".join(parts))
    ffmpeg(*PICTURE, "-i", tmp_path / "in.aac", "-c:a", "copy", tmp_path / "in.ts")
    with av.open(tmp_path / "in.ts") as source:
        frames = [frame.to_ndarray() for frame in source.decode(audio=0)]
    expected = np.hstack([np.pad(frame, [(0, 6 - len(frame)), (0, 0)]) for frame in frames])
    np.testing.assert_array_equal(sounds(convert(tmp_path / "in.ts", suffix)[0])[0].samples, expected.T)


def test_a_multiplex_gives_one_programme_on_its_own_clock(convert, tmp_path):
    second = ["-itsoffset", 500, "-f", "lavfi", "-i", "color=white:s=64x64:d=1", "-itsoffset", 500, *tone(1, 880)]
    programmes = ["-program", "title=News:st=0:st=1", "-program", "program_num=7:title=Film:st=2:st=3"]
    tracks = [word for index in range(4) for word in ("-map", index)]
    ffmpeg(*PICTURE, *tone(2), *second, *tracks, *programmes, "-vsync", "passthrough", source := tmp_path / "in.ts")
    for programme, frames, track in ((None, 25, 1), ("news", 50, 0), (7, 25, 1)):
        path, result = convert(source, programme=programme)
        assert result.frames == frames and packets(path) == [packets(source)[track]]
        assert float(ffprobe(path, "-show_format")["format"]["duration"]) < frames / 25 + 0.1
    with pytest.raises(hdrtv.SettingError, match=r"no programme 2; .* 1 \(News\), 7 \(Film\)"):
        convert(source, programme=2)


@pytest.mark.parametrize("name", ["in.mkv", "in.mov"])
def test_the_main_picture_is_taken_and_not_a_proxy_or_a_poster(convert, tmp_path, name):
    others = ["-f", "lavfi", "-i", "color=s=64x64:d=2", "-f", "lavfi", "-i", "color=s=128x128:d=0.04"]
    ffmpeg(*PICTURE, *others, "-map", 0, "-map", 1, "-map", 2, "-disposition:0", "default", tmp_path / name)
    assert read_frames(convert(tmp_path / name)[0])[0][0].shape == (64, 64)


NATIONAL = "#$@[\\]^_`{|}~"


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_teletext_subtitles_become_text_as_libzvbi_reads_them(convert, tmp_path, suffix):
    pages = [teletext_page(0x888, [f"Option {option}", NATIONAL], option) for option in range(1, 6)]
    pages += [
        teletext_page(0x888, ["Lodz"], accents={(0, 1): (0x12, "o"), (0, 0): (0x0F, "h")}),
        teletext_page(0x888, []),
    ]
    pages += [teletext_page(0x100, ["Weather"], is_subtitle=False), teletext_page(0x150, ["Das Ende"])]
    recording = ffmpeg(*PICTURE, "-c:v", "mpeg2video", "-muxdelay", 0, "-f", "mpegts", "-")
    (source := tmp_path / "in.ts").write_bytes(with_teletext(recording, {0x888: "eng", 0x150: "deu"}, pages))
    theirs = ffmpeg("-txt_format", "text", "-txt_page", 888, "-i", source, "-map", "0:s", "-f", "srt", "-").decode()
    path, result = convert(source, suffix)
    german, english = cues(path, 0), cues(path, 1)
    assert [text for _, _, text in german] == ["Das Ende"] and english[-1][2] == "Łódz"
    assert len(english) == 6 and all(line in theirs for _, _, text in english for line in text.split("\n"))
    np.testing.assert_allclose([end - start for start, end, _ in english], 0.16, atol=0.011)
    languages = [each["tags"]["language"] for each in ffprobe(path, "-show_streams", "-select_streams", "s")["streams"]]
    assert languages == ["deu", "eng"] and "not subtitles" in "".join(result.notices)


def test_teletext_with_no_subtitles_is_left_out_and_one_that_cannot_be_read_stops_the_job(convert, tmp_path):
    recording = ffmpeg(*PICTURE, "-c:v", "mpeg2video", "-muxdelay", 0, "-f", "mpegts", "-")
    (source := tmp_path / "in.ts").write_bytes(with_teletext(recording, {0x888: "eng"}, [teletext_page(0x888, [])]))
    assert "holds no subtitles" in "".join(convert(source)[1].notices)
    source.write_bytes(with_teletext(recording, {0x888: "gre"}, [teletext_page(0x888, ["Jakgleqa"], 7)]))
    with pytest.raises(hdrtv.OutputError, match=r"alphabet other than Latin.* --drop 1"):
        convert(source)


def with_ancillary_data(tmp_path, payloads, ten_bits=False):
    """An MXF whose frames each have one ST 291 packet, given by its identifiers and its user data."""
    ffmpeg(
        "-f", "lavfi", "-i", "color=s=64x64:r=30000/1001", "-frames:v", len(payloads), "-g", 1, tmp_path / "plain.mxf"
    )
    with av.open(tmp_path / "plain.mxf") as plain, av.open(tmp_path / "in.mxf", "w") as output:
        video, data = output.add_stream_from_template(plain.streams.video[0]), output.add_data_stream("smpte_436m_anc")
        data.time_base, data.metadata["data_type"] = Fraction(1001, 30000), "vbi_vanc_smpte_436M"
        for number, (picture, (kind, payload)) in enumerate(zip(plain.demux(), payloads, strict=False)):
            body = samples = kind + bytes([len(payload)]) + payload
            if ten_bits:
                threes = np.frombuffer(samples + bytes(-len(samples) % 3), np.uint8).reshape(-1, 3).astype(int) | 0x200
                body = (threes << [22, 12, 2]).sum(1).astype(">u4").tobytes()
            packet = av.Packet(
                struct.pack(">HHBBHII", 1, 9, 1, 7 if ten_bits else 4, len(samples), len(body), 1) + body
            )
            picture.stream, packet.stream, packet.time_base = video, data, data.time_base
            packet.pts = packet.dts = number
            output.mux([picture, packet])
    return tmp_path / "in.mxf"


@pytest.mark.parametrize("ten_bits", [False, True])
def test_captions_in_an_mxfs_ancillary_data_stay_with_their_frames(convert, tmp_path, ten_bits):
    frames = [b"\xfc" + pair + b"\xfd\x80\x80" + b"\xfa\0\0" * 18 for pair in (b"\x94\x29", b"\xc8\x49", b"\x80\x80")]
    payloads = [(b"\x61\x01", b"\x96\x69\x49\x4f\x43\0\0\x72\xf4" + each + b"\x74\0\0\0") for each in frames]
    source = with_ancillary_data(tmp_path, payloads, ten_bits)
    assert captions(convert(source)[0]) == frames
    with pytest.raises(hdrtv.OutputError, match=r"cannot hold the captions .* --drop captions"):
        convert(source, codec="ffv1")
    assert convert(source, codec="ffv1", drop="captions")[1].frames == 3


def test_op_47_subtitles_in_an_mxf_become_text(convert, tmp_path):
    pages = [teletext_page(0x801, rows) for rows in (["G'day"], ["G'day"], [])]
    headers = [b"\x51\x15\0\x02" + bytes([0x95] * len(lines)).ljust(5, b"\0") for lines in pages]
    bodies = [b"".join(b"\x55\x55\x27" + line for line in lines) for lines in pages]
    source = with_ancillary_data(tmp_path, [(b"\x43\x02", each) for each in map(bytes.__add__, headers, bodies)])
    assert cues(convert(source)[0]) == [(0, 0.07, "G'day")]
