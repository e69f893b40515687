import os
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.frames import output_video_format
from hdrtv.media.pixels import planes_of, to_av_frame
from hdrtv.media.write.codecs import Encoding
from hdrtv.options import Options, Preset
from tests.conftest import ROOM_SDR, SAMPLE, has_nvenc
from tests.tools import ffprobe


def nvenc(**options):
    return Encoding(Options.checked({"encoder": "nvenc"} | options))


@pytest.mark.parametrize("rate", [{}, {"lossless": True}, {"max_bitrate": "25M"}, {"bitrate": "9M"}], ids=str)
@pytest.mark.parametrize("size", [(720, 576), (3840, 2160), (7680, 4320)])
def test_ffmpegs_nvenc_knows_every_option_that_we_give_it(rate, size):
    context = av.CodecContext.create("hevc_nvenc", "w")
    known = {option.name: option for option in (*context.supported_options.generic, *context.supported_options.private)}
    for preset in get_args(Preset):
        encoding = nvenc(preset=preset, **rate)
        for name, value in encoding.options(output_video_format(*size), Fraction(60)).items():
            names = [choice.name for choice in known[name].choices]
            assert value in names or (name != "level" and known[name].min <= float(value) <= known[name].max)


@pytest.mark.parametrize(
    ("size", "rate", "level", "megabits"),  # From the tables of ITU-T H.265, annex A.
    [
        ((1920, 1080), 60, "4.1", 50),
        ((1920, 1080), 120, "5", 100),
        ((3840, 2160), 60, "5.1", 160),
        ((3840, 2160), 120, "5.2", 240),
        ((7680, 4320), 50, "6.1", 480),
    ],
)
def test_nvenc_gets_a_level_that_holds_the_video_and_that_levels_whole_bit_rate(size, rate, level, megabits):
    options = nvenc().options(output_video_format(*size), Fraction(rate))
    assert (options["level"], options["tier"], int(options["maxrate"])) == (
        level,
        "high",
        pytest.approx(megabits * 10**6, rel=0.01),
    )
    assert "maxrate" not in nvenc(encoder_params="level=4").options(output_video_format(*size), Fraction(rate))


@pytest.mark.parametrize("rate", [{"crf": 20}, {"bitrate": "25M"}], ids=str)
def test_under_a_cap_nvenc_is_in_a_mode_that_keeps_its_buffer(rate):
    options = nvenc(max_bitrate="25M", **rate).options(output_video_format(1920, 1080), Fraction(25))
    assert "cq" not in options and options.get("qmin") == ("20" if "crf" in rate else None)
    assert 24e6 < int(options["b"]) <= int(options["maxrate"]) == int(options["bufsize"]) <= 25e6


@pytest.mark.skipif(not has_nvenc(), reason="needs a GPU with NVENC")
def test_nvenc_writes_hdr10(tmp_path):
    result = hdrtv.convert(SAMPLE, tmp_path / "out.mkv", encoder="nvenc")
    frame = ffprobe(tmp_path / "out.mkv", "-show_frames", "-select_streams", "v")["frames"][0]
    tags = [frame[name] for name in ("pix_fmt", "color_transfer", "chroma_location")]
    assert tags == ["yuv420p10le", "smpte2084", "topleft"]
    assert result.max_cll in [entry.get("max_content") for entry in frame["side_data_list"]]


def test_nvenc_that_does_not_open_is_refused_before_any_work_with_ffmpegs_reason(tmp_path):
    with pytest.raises(hdrtv.EngineError, match=r"hevc_nvenc does not open .*FFmpeg says: .*(libcuda|device|nvidia)"):
        hdrtv.convert(SAMPLE, tmp_path / "out.mkv", encoder="nvenc", device="cuda:99", on_progress=pytest.fail)
    assert not list(tmp_path.iterdir())


def test_doctor_reports_an_encoder_that_this_pyav_lacks(monkeypatch):
    create = av.CodecContext.create  # PyAV for macOS has no NVENC, and raises as for any unknown name.
    monkeypatch.setattr(av, "codecs_available", av.codecs_available - {"hevc_nvenc"})
    monkeypatch.setattr(
        av, "CodecContext", SimpleNamespace(create=lambda name, mode: create(name.replace("nvenc", "x"), mode))
    )
    [found] = (finding for finding in hdrtv.doctor() if finding.name == "nvenc")
    assert not found.works and "needs a PyAV that was built with it" in found.detail


@pytest.mark.parametrize("chroma_step", [(2, 2), (2, 1), (1, 1)])
def test_the_encoder_gets_the_engines_planes_with_no_copy(chroma_step):
    format = output_video_format(62, 34, chroma_step=chroma_step)
    planes = format.empty_planes()
    assert all(map(np.shares_memory, planes_of(to_av_frame(planes, format)), planes))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_av1_leaves_no_thread_real_time(convert):
    convert(ROOM_SDR, codec="av1", duration=0.08)
    policies = set()
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # It has just ended.
            policies.add(os.sched_getscheduler(int(thread.name)))
    assert policies == {os.SCHED_OTHER}
