"""However a video is split and resumed, it is the video of one plain run."""

import os

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.conversion.chunked import ChunkedVideo
from hdrtv.conversion.plan import make_plan
from hdrtv.files.staging import WorkFolder
from hdrtv.media.read.source import probe_source
from hdrtv.media.read.survey import surveyed
from hdrtv.models.checkpoint import BUNDLED
from hdrtv.notices import Notices, ignore
from hdrtv.options import Options
from tests.clips import CUT_EVERY, QUICK, assert_same_video, chunks_in, make_clip
from tests.conftest import ROOT
from tests.tools import ffmpeg, grey_frame, packets, write_clip

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-g", "30"]
SOURCES = {
    "open_gop.mp4": (["-c:v", "libx264", "-x264-params", "open-gop=1:keyint=30:scenecut=0"], {}),
    "variable.mkv": ([*H264, "-vsync", "vfr"], {"filters": "select='not(between(n,100,190)+not(mod(n,7)))'"}),
    "ntsc.mkv": (H264, {"rate": "24000/1001"}),
    "interlaced.ts": (["-c:v", "mpeg2video", "-bf", "2", "-flags", "+ildct+ilme", "-top", "1"], {"seconds": 8}),
    "h264.ts": (H264, {}),
    "b_frames.avi": (["-c:v", "mpeg4", "-bf", "2", "-c:a", "pcm_s16le"], {}),
    "slides.mp4": (H264, {"rate": 3, "seconds": 14}),
}


class Stop(BaseException):
    pass


def interrupted(source, output, after_frames, **options):
    def stop(progress):
        if progress.frames_done > after_frames:
            raise Stop

    with pytest.raises(Stop) as stopped:
        hdrtv.convert(source, output, on_progress=stop, **options)
    return stopped.value


def first_progress(source, output, **options):
    """How many frames the run found done."""
    told = []
    hdrtv.convert(source, output, on_progress=told.append, **options)
    return told[0].frames_done


def by_separate_workers(source, output, indices, **options):
    """Each chunk by itself, last first. Gives the result of finishing, and the chunks that had to be made again."""
    chosen = Options.checked(options)
    with hdrtv.Converter() as converter:
        (folder := WorkFolder(output)).acquire()
        plan = make_plan(converter, chosen, surveyed(probe_source(source, chosen.reading)), output, ignore)
        video = ChunkedVideo(converter, plan, Notices(), ignore)
        video.store.create(ignore)
        for index in indices[::-1]:
            video.convert_chunk(index)
        folder.release(keep=True)
    told = []
    return hdrtv.convert(source, output, on_progress=told.append, **options), told


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", *H264, seconds=6)


@pytest.mark.parametrize("name", SOURCES)
def test_separate_chunks_give_the_frames_times_sound_and_levels_of_a_plain_run(tmp_path, name):
    source = make_clip(tmp_path / name, *SOURCES[name][0], **SOURCES[name][1])
    plain = hdrtv.convert(source, tmp_path / "plain.mp4", chunk_seconds=0, **QUICK)
    result, redone = by_separate_workers(source, tmp_path / "split.mp4", range(8), chunk_seconds=2, **QUICK)
    assert_same_video(tmp_path / "split.mp4", tmp_path / "plain.mp4")
    assert packets(tmp_path / "split.mp4") == packets(tmp_path / "plain.mp4")
    assert (result.frames, result.max_cll, result.max_fall) == (plain.frames, plain.max_cll, plain.max_fall)
    assert not redone
    assert not list(tmp_path.glob(".hdrtv-*"))


@pytest.mark.parametrize("kind", ["joined.ts", "bare.h264", "excerpt"])
def test_sources_that_cannot_be_sought_and_excerpts_resume_too(tmp_path, clip, kind):
    source, options = tmp_path / kind, {"model": "direct", **QUICK}
    if kind == "excerpt":
        source, options = clip, {"start": 1.3, "duration": 4, **QUICK}
    else:
        ffmpeg("-i", clip, "-c", "copy", source)
        source.write_bytes(source.read_bytes() * 2)
    hdrtv.convert(source, tmp_path / "plain.mkv", chunk_seconds=0, **options)
    interrupted(source, tmp_path / "out.mkv", 70 if kind == "excerpt" else 220, chunk_seconds=1, **options)
    assert first_progress(source, tmp_path / "out.mkv", chunk_seconds=1, **options) > 40
    assert_same_video(tmp_path / "out.mkv", tmp_path / "plain.mkv")


@pytest.mark.parametrize(("codec", "suffix"), [("av1", ".mkv"), ("prores", ".mov"), ("ffv1", ".mkv")])
def test_every_codec_joins(tmp_path, clip, codec, suffix):
    options = {"codec": codec, "lossless": codec == "av1", "preset": "ultrafast", "duration": 1, "model": "direct"}
    for name, seconds in (("plain", 0), ("split", 0.3)):
        hdrtv.convert(clip, tmp_path / f"{name}{suffix}", chunk_seconds=seconds, **options)
    assert_same_video(tmp_path / f"split{suffix}", tmp_path / f"plain{suffix}")


def keyframes(path):
    with av.open(str(path)) as container:
        return [round(packet.pts * packet.time_base * 25) for packet in container.demux(video=0) if packet.is_keyframe]


def test_chunks_start_at_cuts_where_there_are_any(tmp_path, clip):
    options = {"model": "direct", "preset": "ultrafast", "encoder_params": "scenecut=0"}
    hdrtv.convert(clip, tmp_path / "at_cuts.mp4", chunk_seconds=2, **options)
    assert keyframes(tmp_path / "at_cuts.mp4") == [0, CUT_EVERY, 2 * CUT_EVERY]
    hdrtv.convert(clip, tmp_path / "no_cut_near.mp4", chunk_seconds=2.88, **options)
    assert keyframes(tmp_path / "no_cut_near.mp4") == [0, 90]


def test_a_fixed_keyframe_cadence_is_not_broken_by_default(tmp_path):
    source = write_clip(tmp_path / "in.mkv", [grey_frame(np.full((64, 64), 100))] * 45, rate=1)
    result = hdrtv.convert(source, tmp_path / "out.mp4", model="direct", encoder_params="keyint=20:scenecut=0")
    assert keyframes(tmp_path / "out.mp4") == [0, 500, 1000] and "one chunk" in result.notices[0]


def test_black_bars_count_only_if_every_chunk_has_them(tmp_path):
    boxed, full = np.full((2, 64, 64), 16)
    boxed[16:48], full[:] = 235, 60
    source = write_clip(tmp_path / "in.mkv", [grey_frame(boxed)] * 8 + [grey_frame(full)] * 8)
    assert hdrtv.convert(source, tmp_path / "out.mkv", model="direct", chunk_seconds=0.3, **QUICK).max_fall == 102


@pytest.mark.parametrize("damage", ["flipped bit", "cut video", "missing video", "cut record", "swapped record"])
def test_a_damaged_chunk_is_made_again(tmp_path, clip, damage):
    options = {"model": "direct", "chunk_seconds": 0.5, "duration": 2.5, **QUICK}
    stop = interrupted(clip, tmp_path / "out.mkv", 50, **options)
    records = chunks_in(tmp_path)
    assert str(records[0].parent.parent) in stop.__notes__[0]
    [video] = records[1].parent.glob("000001-*.video")
    data = bytearray(video.read_bytes())
    data[len(data) // 2] ^= 1
    {
        "flipped bit": lambda: video.write_bytes(data),
        "cut video": lambda: os.truncate(video, len(data) // 2),
        "missing video": video.unlink,
        "cut record": lambda: os.truncate(records[1], 300),
        "swapped record": lambda: records[1].write_bytes(records[0].read_bytes()),
    }[damage]()
    assert 0 < first_progress(clip, tmp_path / "out.mkv", **options) < 20
    hdrtv.convert(clip, tmp_path / "plain.mkv", **options)
    assert_same_video(tmp_path / "out.mkv", tmp_path / "plain.mkv")


@pytest.mark.parametrize("change", ["nothing", "mode", "setting", "weights", "source"])
def test_stale_work_is_never_used(tmp_path, change):
    source = tmp_path / "in.y4m"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=64x64:d=1.2", "-pix_fmt", "yuv420p", source)
    weights = tmp_path / "weights.npz"
    weights.write_bytes(BUNDLED["kunet-fast"].read_bytes())
    options = {"model": weights, "chunk_seconds": 0.3, **QUICK}
    interrupted(source, tmp_path / "out.mkv", 20, **options)
    if change == "weights":
        weights.write_bytes((ROOT / "tests/released/0.2.0/weights.npz").read_bytes())
    if change == "source":  # With its size and its date as they were.
        before = source.stat()
        with source.open("r+b") as file:
            file.seek(500)
            file.write(b"\x80" * 50)
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    if change == "mode":
        source.chmod(0o400)
    options |= {"peak": 900} if change == "setting" else {}
    assert (first_progress(source, tmp_path / "out.mkv", **options) > 0) == (change in ("nothing", "mode"))


def test_a_second_run_on_the_same_output_is_refused_and_harms_nothing(tmp_path, clip):
    refusals = []

    def compete(progress):
        if progress.frames_done > 20 and not refusals:
            with pytest.raises(hdrtv.OutputError, match="another run is writing") as refusal:
                hdrtv.convert(clip, tmp_path / "out.mkv", overwrite=True, model="direct")
            refusals.append(refusal)

    result = hdrtv.convert(clip, tmp_path / "out.mkv", on_progress=compete, chunk_seconds=0.5, duration=2, **QUICK)
    assert refusals and result.frames == 50 == len(packets(tmp_path / "out.mkv", "video")[0])
