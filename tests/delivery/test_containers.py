"""MXF, transport streams, interlace, other sizes and numbered pictures."""

import subprocess

import av
import cv2
import numpy as np
import pytest

import hdrtv
from hdrtv.media.write.containers import CONTAINERS
from tests.clips import assert_same_video, make_clip
from tests.conftest import need
from tests.tools import (
    captions,
    ffmpeg,
    ffprobe,
    frame_times,
    grey_frame,
    mediainfo,
    packets,
    pcm,
    read_frames,
    write_clip,
)

NAMES = {"hevc": "HEVC", "av1": "AV1", "ffv1": "FFV1", "prores": "ProRes", "prores4444": "ProRes", "dnxhr": "VC-3"}
PAIRS = [(suffix, codec) for suffix, container in CONTAINERS.items() for codec in container.codecs]
PAIRS = [pair for pair in PAIRS if "h264" not in pair]  # It is for SDR, which test_hdr_sources.py covers.
BAR = "color=black:s=256x144:r={rate}:d={seconds},geq='if(lt(abs(X-20-6*N),12),200,40)':128:128"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    options = ["-ac", "2", "-ar", "48000", "-c:a", "pcm_s24le", "-timecode", "10:00:00:00"]
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mov", *options, seconds=0.4, size="256x144")


@pytest.fixture(scope="module")
def xdcam(tmp_path_factory):
    path = tmp_path_factory.mktemp("xdcam") / "master.mxf"
    sounds = [word for n in range(8) for word in ("-f", "lavfi", "-i", f"anoisesrc=d=0.16:r=48000:seed={n}")]
    maps = [word for n in range(9) for word in ("-map", n)]
    video = ["-c:v", "mpeg2video", "-pix_fmt", "yuv422p", "-b:v", "50M", "-flags", "+ildct+ilme", "-top", "1"]
    picture = "testsrc2=s=1920x1080:r=50:d=0.16,interlace"
    ffmpeg("-f", "lavfi", "-i", picture, *sounds, *maps, *video, "-c:a", "pcm_s24le", "-timecode", "09:59:30:00", path)
    return path


@pytest.mark.parametrize(("suffix", "codec"), PAIRS)
def test_mediainfo_and_check_confirm_every_pair(clip, convert, suffix, codec):
    output, result = convert(clip, suffix, codec=codec, lossless=False)
    video = mediainfo(output)["Video"]
    assert (video["Format"], video["transfer_characteristics"], video["colour_primaries"]) == (
        "av01" if (suffix, codec) == (".mp4", "av1") else NAMES[codec],
        "PQ",
        "BT.2020",
    )
    stream = ffprobe(output, "-show_streams")["streams"][0]
    assert (stream["color_transfer"], stream["color_primaries"]) == ("smpte2084", "bt2020")
    if suffix == ".mkv":
        need("mkvinfo")
        elements = subprocess.run(["mkvinfo", "--ui-language", "en_US", output], capture_output=True, text=True).stdout
        assert f"Maximum content light: {result.max_cll}" in elements
    assert "1000" in video["MasteringDisplay_Luminance"]
    report = hdrtv.check(output)
    assert suffix == ".mxf" or video["MaxCLL"].split()[0] == str(result.max_cll)
    assert len(frame_times(output)) == 10 and "SMPTE ST 2086" in video["HDR_Format"]
    assert [each for each in report.findings if each.status == "fail" and "R 103" not in each.name] == []


@pytest.mark.parametrize(("deinterlace", "rate", "scan"), [("auto", 50, "Progressive"), ("off", 25, "Interlaced")])
def test_an_xdcam_master_becomes_an_hlg_mxf_with_its_exact_sound(xdcam, convert, deinterlace, rate, scan):
    output, _ = convert(xdcam, ".mxf", codec="dnxhr", transfer="hlg", deinterlace=deinterlace)
    found = mediainfo(output)
    video = [found["Video"][key] for key in ("transfer_characteristics", "BitDepth", "ScanType", "FrameRate")]
    assert found["General"]["Format_Profile"] == "OP-1a" and video == ["HLG", "10", scan, f"{rate}.000"]
    assert ffprobe(output, "-show_format")["format"]["tags"]["timecode"] == "09:59:30:00"
    assert len(frame_times(output)) == 4 * rate // 25
    assert [pcm(output, track) for track in range(8)] == [pcm(xdcam, track) for track in range(8)]


def test_stereo_is_split_for_mxf_and_paired_for_a_transport_stream(clip, convert):
    whole, mxf = np.frombuffer(pcm(clip), "<i4").reshape(-1, 2), convert(clip, ".mxf", codec="prores")[0]
    assert [pcm(mxf, track) for track in range(2)] == [channel.tobytes() for channel in whole.T]
    assert pcm(convert(clip, ".ts")[0]) == whole.tobytes()


def test_mxf_keeps_sync_through_a_gap_late_sound_and_early_silence(tmp_path, convert):
    sound = ["-itsoffset", "0.2", "-f", "lavfi", "-i", "sine=d=0.3:r=44100", "-c:a", "flac"]
    picture = BAR.format(rate=25, seconds=1) + ",select='not(between(n,5,7))'"
    ffmpeg("-f", "lavfi", "-i", picture, *sound, "-vsync", "vfr", "-c:v", "ffv1", tmp_path / "in.mkv")
    output, _ = convert(tmp_path / "in.mkv", ".mxf", codec="dnxhr")
    places = [round((np.flatnonzero(frame[0][72] > 400).mean() - 20) / 6) for frame in read_frames(output)]
    assert places == [*range(5), 4, 4, 4, *range(8, 25)]
    loud = np.flatnonzero(np.abs(samples := np.frombuffer(pcm(output), "<i4")) > 1 << 24)
    assert len(samples) == 48_000 and loud[[0, -1]] / 48_000 == pytest.approx([0.2, 0.5], abs=0.002)


def test_captions_travel_through_mxf_and_a_transport_stream(cases, convert):
    def said(triplets):
        return [each for at in range(0, len(triplets), 3) if (each := triplets[at : at + 3])[0] & 4]

    source, _ = convert(cases / "streams_cea608.mov", ".ts")
    sent = said(b"".join(packets(cases / "streams_cea608.mov", "subtitle")[0]))
    ffmpeg(
        "-i",
        source,
        "-map",
        "0:v",
        "-c",
        "copy",
        "-bsf:v",
        "hevc_metadata=transfer_characteristics=1",
        sdr := source.with_name("sdr.ts"),
    )
    output, _ = convert(sdr, ".mxf", codec="prores")
    with av.open(str(output)) as container:  # FFmpeg's own reader of ST 436.
        reader = av.BitStreamFilterContext("smpte436m_to_eia608", container.streams.data[0])
        elements = [each for each in container.demux(container.streams.data[0]) if each.size]
        found = b"".join(bytes(each) for packet in elements for each in reader.filter(packet))
    assert said(found) == said(b"".join(captions(source))) == sent != []


def test_what_a_container_cannot_hold_is_refused_at_once(clip, tmp_path, convert):
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:00,200\nHello\n")
    ffmpeg("-i", clip, "-i", tmp_path / "a.srt", "-c", "copy", tmp_path / "in.mkv")
    for suffix, options, words in [
        (".mxf", {}, r"\.mxf holds dnxhr"),
        (".mxf", {"codec": "dnxhr"}, "cannot hold track 2 .* write .mkv"),
        (".ts", {}, "cannot hold track 2"),
    ]:
        with pytest.raises(hdrtv.HdrtvError, match=words):
            convert(tmp_path / "in.mkv", suffix, **options)


@pytest.fixture(scope="module")
def interlaced(tmp_path_factory):
    """Its fields differ in colour too, in 4:2:0."""
    path = tmp_path_factory.mktemp("fields") / "in.mkv"
    picture = BAR.format(rate=50, seconds=0.64).replace(":128:128", ":'108+40*mod(N,2)':128") + ",interlace=bff:0"
    ffmpeg("-f", "lavfi", "-i", picture, "-c:v", "ffv1", path)
    return path


@pytest.mark.parametrize(("suffix", "codec"), [(".mkv", "ffv1"), (".mov", "prores")])
def test_interlace_that_is_kept_is_labelled_and_its_fields_do_not_mix(interlaced, convert, suffix, codec):
    output, _ = convert(interlaced, suffix, codec=codec, deinterlace="off")
    video, blue = mediainfo(output)["Video"], read_frames(output)[3][1][:, -4]
    assert (video["ScanType"], video["ScanOrder"], video["ChromaSubsampling"]) == ("Interlaced", "BFF", "4:2:2")
    assert max(np.ptp(blue[::2]), np.ptp(blue[1::2])) <= 2 and blue[0] - blue[1] > 40
    assert {each.name: each.detail for each in hdrtv.check(output).findings}["Scan"] == "interlaced"


def test_hevc_takes_no_combed_frames_and_check_finds_them(interlaced, convert, tmp_path):
    with pytest.raises(hdrtv.SettingError, match="is interlaced, and only prores"):
        convert(interlaced, deinterlace="off")
    with pytest.raises(hdrtv.SettingError, match="cannot hold interlaced prores"):
        convert(interlaced, ".mxf", codec="prores", deinterlace="off")
    ffmpeg("-i", interlaced, "-vf", "setfield=prog", "-c:v", "libx264", "-qp", "0", tmp_path / "other.mp4")
    assert {each.name: each.status for each in hdrtv.check(tmp_path / "other.mp4").findings}["Scan"] == "fail"


def test_progressive_frames_that_are_only_flagged_keep_their_chroma(clip, convert, tmp_path):
    ffmpeg("-i", clip, "-vf", "setfield=tff", "-c:v", "ffv1", "-c:a", "copy", tmp_path / "flagged.mov")
    ffmpeg("-i", clip, "-c:v", "ffv1", "-c:a", "copy", tmp_path / "plain.mov")
    assert_same_video(convert(tmp_path / "flagged.mov", deinterlace="off")[0], convert(tmp_path / "plain.mov")[0])


def test_one_frame_for_each_frame_is_every_first_field(interlaced, convert):
    halved, whole = (convert(interlaced, deinterlace=each)[0] for each in ("frame", "on"))
    np.testing.assert_allclose(frame_times(halved), np.arange(16) / 25)
    for one, other in zip(read_frames(halved), read_frames(whole)[::2], strict=True):
        np.testing.assert_array_equal(one[0], other[0])


@pytest.mark.parametrize(("first", "skipped"), [("top", 0), ("bottom", 0), ("top", 5)])
def test_hard_pulldown_gives_back_the_films_own_frames(tmp_path, convert, first, skipped):
    film = make_clip(tmp_path / "film.mov", "-c:v", "ffv1", rate="24000/1001", seconds=4)
    pulldown = f"telecine={first}:{'2332' if skipped else '23'},setfield={first[0]}ff"
    ffmpeg("-i", film, "-vf", pulldown, "-c:v", "ffv1", tmp_path / "video.mov")
    assert_same_video(convert(tmp_path / "video.mov", deinterlace="film", chunk_seconds=1)[0], convert(film)[0])


@pytest.mark.parametrize(("size", "aspect", "bars"), [("96x54", "1", 0), ("90x72", "64/45", 0), ("88x72", "12/11", 24)])
def test_another_size_keeps_the_shape(tmp_path, convert, size, aspect, bars):
    ffmpeg("-f", "lavfi", "-i", f"color=gray:s={size}:d=0.08,setsar={aspect}", "-c:v", "ffv1", tmp_path / "in.mkv")
    output, _ = convert(tmp_path / "in.mkv", size="192 x 108")
    lit = read_frames(output)[0][0] > 64
    assert lit.shape == (108, 192) and lit[:, bars : 192 - bars].all() and lit.sum() == 108 * (192 - 2 * bars)
    assert ffprobe(output, "-show_streams")["streams"][0]["sample_aspect_ratio"] == "1:1"


def test_scaling_leaves_chroma_where_it_was(tmp_path, convert):
    bump = np.broadcast_to(128 + 60 * np.exp(-(((np.arange(32) - 16) / 3) ** 2)), (16, 32))
    source = write_clip(tmp_path / "in.mkv", [(np.full((32, 64), 120), bump.round(), np.full((16, 32), 128))])
    blue = read_frames(convert(source, size="256x128")[0])[0][1][32] - 512
    assert 2 * (blue @ np.arange(128)) / blue.sum() == pytest.approx((32 + 0.5) * 4 - 0.5, abs=0.3)


@pytest.mark.parametrize("suffix", ["png", "tif", "exr"])
def test_a_video_becomes_numbered_pictures_finer_than_ten_bits(tmp_path, suffix):
    ramp = np.broadcast_to(np.arange(700, 764), (16, 64))
    source = write_clip(tmp_path / "in.mkv", [grey_frame(ramp, 512)] * 3, "yuv420p10le")
    assert hdrtv.convert(source, tmp_path / "out" / f"shot.%04d.{suffix}", model="direct").frames == 3
    names = sorted((tmp_path / "out").iterdir())
    assert [path.name for path in names] == [f"shot.000{number}.{suffix}" for number in (1, 2, 3)]
    if suffix != "exr":  # Ten-bit PQ has 22 codes for these 64.
        assert len(np.unique(cv2.imread(str(names[2]), cv2.IMREAD_UNCHANGED)[0, :, 1])) == 64
    names[0].unlink()
    with pytest.raises(hdrtv.OutputError, match="--overwrite"):
        hdrtv.convert(source, tmp_path / "out" / f"shot.%04d.{suffix}", on_progress=pytest.fail)
