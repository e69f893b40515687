"""Every engine, from a source file to a finished MKV, through `convert` and `batch`."""

import json
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import hdrtv
from hdrtv.color.spec import ColorSpec
from hdrtv.engines import pytorch, select
from hdrtv.engines.verify import probe_frame
from hdrtv.frames import FrameFormat
from tests.clips import QUICK, chunks_in
from tests.conftest import need
from tests.engines.runtimes import skip_unless_runnable, traced_only
from tests.engines.test_analysis import SMALL, programme
from tests.tools import call_hdrtv, read_frames, write_clip
from tests.workers import work_in_this_process

SIZES = ["96x64", "128x72", "64x96", "70x38", "160x90", "48x48"]
FRAMES = 15
OPTIONS = {"chunk_seconds": 0.16, **QUICK}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Each clip, with the frames and the result of one unbroken run on the CPU engine."""
    folder, expected = tmp_path_factory.mktemp("sources"), {}
    plain = tmp_path_factory.mktemp("plain")
    for size in SIZES:
        planes = probe_frame(FrameFormat(*map(int, size.split("x")), 8, ColorSpec(), (2, 2))).frames[0].planes
        pan = [
            [np.roll(plane, number * len(plane) // len(planes[1]), 1) for plane in planes] for number in range(FRAMES)
        ]
        clip = write_clip(folder / f"{size}.mkv", pan)  # Not by FFmpeg, which a GPU machine may lack.
        result = hdrtv.convert(clip, plain / f"{size}.mkv", engine="cpu", chunk_seconds=0, **QUICK)
        expected[clip] = read_frames(result.output), result
    return expected


def as_on_a_gpu(monkeypatch):
    """Take the way that a GPU takes, with compiling and the probe, on the CPU."""
    monkeypatch.setattr(select, "torch_device", lambda *arguments: torch.device("cpu"))
    monkeypatch.setattr(select, "find_spec", lambda name: True)
    monkeypatch.setattr(select, "has_nvidia_driver", lambda: True)
    work_in_this_process(monkeypatch)


@pytest.fixture(params=["cpu", "torch on the cpu", "torch traced", "tensorrt stand-in", "gpu torch", "gpu tensorrt"])
def engine(request, monkeypatch):
    """The options that choose an engine, and its kind."""
    name = request.param
    skip_unless_runnable(name, request)
    if name == "torch traced":
        as_on_a_gpu(monkeypatch)
        monkeypatch.setattr(pytorch, "inductor", traced_only)
        return {"engine": "torch"}, "torch"
    if name == "tensorrt stand-in":  # As the default command finds it. test_tensorrt.py has the real builds.
        request.getfixturevalue("unbuilt_double")
        as_on_a_gpu(monkeypatch)
        return {}, "tensorrt"
    kind = name.removeprefix("gpu ").split()[0]
    return {"engine": kind, "device": "cuda" if name.startswith("gpu") else "cpu"}, kind


def assert_same_picture(output, max_cll, expected):
    frames, result = expected
    found = read_frames(output)
    assert len(found) == FRAMES
    for ours, theirs in zip(found, frames, strict=True):
        luma, *chroma = (np.abs(one - other) for one, other in zip(ours, theirs, strict=True))
        assert np.max(chroma) <= 1  # Rounding.
        # Where luma is adjusted, it moves by twice the overshoot, and one code of chroma changes that by two.
        assert luma.max() <= 5 and (luma > 1).mean() < 0.005
    assert abs(max_cll - result.max_cll) <= 1


def interrupt(source, output, **options):
    def stop(progress):
        if chunks_in(output.parent):
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        hdrtv.convert(source, output, on_progress=stop, **OPTIONS | options)
    assert chunks_in(output.parent) and not output.exists()


def test_convert_resumes_and_batch_takes_six_sizes(sources, engine, tmp_path):
    (options, kind), (first, second, *_), told = engine, sources, []
    interrupt(first, tmp_path / "alone.mkv", **options)
    result = hdrtv.convert(first, tmp_path / "alone.mkv", on_progress=told.append, **OPTIONS | options)
    assert told[0].frames_done > 0 and result.engine.split()[0] == kind and result.notices == sources[first][1].notices
    assert_same_picture(result.output, result.max_cll, sources[first])

    (out := tmp_path / "out").mkdir()
    interrupt(second, out / f"{second.stem}.mkv", **options)
    kept, seen = {path: path.stat().st_mtime_ns for path in chunks_in(out)}, []

    def watch(progress):
        with suppress(FileNotFoundError):
            seen.append({path: path.stat().st_mtime_ns for path in kept})

    batch = hdrtv.run_batch(first.parent, out, workers=1, on_progress=watch, **OPTIONS | options)
    assert batch.counts == {"converted": len(SIZES)}, batch
    assert seen and all(each == kept for each in seen)  # The stored chunks were never made again.
    for file in batch.files:
        assert_same_picture(
            file.output, file.max_cll, next(e for path, e in sources.items() if str(path) == file.source)
        )
    reports = [json.loads(path.read_text()) for path in out.glob("hdrtv-reports/*.convert.json")]
    assert [report["facts"]["engine"].split()[0] for report in reports] == [kind] * len(SIZES)


@pytest.fixture(scope="module")
def with_graphics(tmp_path_factory):
    """Real footage with a cut, a title and a strap that come and go, and the cpu engine's conversion of it."""
    folder = tmp_path_factory.mktemp("graphics")
    numbers = [number // 5 for number in range(105)]
    frames = [frame.planes for frame in programme(SMALL, numbers)]
    source = write_clip(folder / "in.mkv", frames, rate=15)
    result = hdrtv.convert(source, folder / "cpu.y4m", engine="cpu", report=folder / "report.json")
    assert result.report.summary["graphics_share"] > 0.05
    return source, np.array([np.concatenate(planes, None) for planes in read_frames(result.output)])


@pytest.mark.parametrize(
    "engine", ["torch on the cpu", "tensorrt stand-in", "gpu torch", "gpu tensorrt"], indirect=True
)
def test_graphics_come_out_as_on_the_cpu_engine_whole_or_in_chunks(with_graphics, engine, tmp_path):
    (source, expected), (options, _) = with_graphics, engine
    options = options | QUICK | {"overwrite": True, "keep_chunks": True}

    def worst_error(**more):
        found = read_frames(hdrtv.convert(source, tmp_path / "out.mkv", **options | more).output)
        return np.abs(np.array([np.concatenate(planes, None) for planes in found]) - expected).max()

    assert worst_error(chunk_seconds=0) <= 2
    assert worst_error(chunk_seconds=1.5) <= 2
    for chunk in chunks_in(tmp_path)[1::2]:  # These are then made by themselves, as a farm's workers make them.
        chunk.unlink()
    assert worst_error(chunk_seconds=1.5) <= 2


def test_inductor_compiles_and_converts(sources, tmp_path, monkeypatch):
    need("g++")
    monkeypatch.setattr("torch._inductor.config.cpp.simdlen", 1)  # Finding the CPU's vector units takes half the time.
    monkeypatch.setattr("torch._inductor.config.cpp.vec_isa_ok", False)
    monkeypatch.setattr("torch._inductor.config.compile_threads", 1)  # Each other one would import PyTorch again.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))  # No earlier run may answer for this one.
    as_on_a_gpu(monkeypatch)
    source = next(iter(sources))
    result = hdrtv.convert(source, tmp_path / "out.mkv", engine="torch", **OPTIONS)
    assert hdrtv.NoticeKind.ENGINE not in [notice.kind for notice in result.notices], result.notices
    assert_same_picture(result.output, result.max_cll, sources[source])


def test_a_compiler_that_fails_leaves_pytorch_uncompiled_and_says_why(sources, tmp_path, monkeypatch):
    as_on_a_gpu(monkeypatch)
    monkeypatch.setattr(pytorch, "inductor", Mock(side_effect=FileNotFoundError("no gcc")))
    source = next(iter(sources))
    result = hdrtv.convert(source, tmp_path / "out.mkv", engine="torch", **OPTIONS)
    assert [notice.kind for notice in result.notices if "no gcc" in notice] == ["engine"]
    assert_same_picture(result.output, result.max_cll, sources[source])


def test_the_command_names_the_engine_that_ran(sources, tmp_path):
    run = call_hdrtv("convert", next(iter(sources)), tmp_path / "o.mkv", "--engine", "torch", "--device", "cpu")
    assert run.returncode == 0 and "kunet-fast on torch (cpu)" in run.stdout, run.stderr
