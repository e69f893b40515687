"""The GPU tests, then the speed of each engine alone and of whole conversions: python -m benchmarks.gpu.

Run it from the repository's root. It needs no system FFmpeg and no network, and also times TensorRT where that is
installed. The paper-size network has seeded, untrained weights, which cost the same to run.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
import torch

import hdrtv
from harness.engine_tasks import frames, graded_for, make_task
from hdrtv.color.spec import ColorSpec
from hdrtv.engines.base import Memory
from hdrtv.engines.graph_engine import GraphEngine
from hdrtv.engines.pytorch import TorchRuntime
from hdrtv.engines.select import open_engine
from hdrtv.frames import Frame, FrameBatch, FrameFormat, Surface

# The model, its label, the size, and the frames a second to reach on an H100.
CASES = [
    ("kunet-fast", "kunet-fast", (3840, 2160), 1000),
    ("kunet", "kunet", (1920, 1080), 60),
    ("video", "paper-size KUNet, seeded weights", (1920, 1080), 60),
]
SECONDS = 3


def frames_a_second(engine, task) -> float:
    """Frames come from the host and go back to it, unless the task's output stays on the GPU, as NVDEC's then do."""
    with closing(engine):
        distinct = frames(task.source, 2).frames
        if task.output.p010:
            distinct = tuple(on_gpu(frame, engine.gpu) for frame in distinct)
        batch = FrameBatch(task.source, (distinct * engine.batch_size)[: engine.batch_size])
        grades = [graded_for(task.model, task.source.color)] * engine.batch_size
        memory = Memory()
        for warm_up in (True, False):
            done = 0
            started = time.perf_counter()
            finish = engine.begin(batch, grades, memory)
            while time.perf_counter() - started < SECONDS / (1 + 2 * warm_up):
                following = engine.begin(batch, grades, memory)
                done += len(finish().converted.frames)
                finish = following
            done += len(finish().converted.frames)
        return done / (time.perf_counter() - started)


def on_gpu(frame: Frame, gpu) -> Frame:
    gpu.make_current()
    luma, *chroma = (torch.from_numpy(plane).cuda() for plane in frame.planes)
    return Frame((), surface=Surface(luma, torch.stack(chroma, -1), gpu))


def whole_conversions(model: str, task, engine: str, device: str, count: int) -> None:
    """From an H.264 file to a finished one. The rate leaves out the start, in which the engine is built and probed."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "in.mp4"
        planes = frames(task.source, 1).frames[0].planes
        with av.open(str(source), "w") as container:
            stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
            stream.width = task.source.width
            stream.height = task.source.height
            for number in range(count):
                panned = tuple(np.roll(plane, number * len(plane) // len(planes[1]), 1) for plane in planes)
                container.mux(stream.encode(av.VideoFrame.from_dlpack(panned, "yuv420p")))
            container.mux(stream.encode(None))
        for encoder, preset in (("x265", "ultrafast"), ("nvenc", "medium")):
            times = []
            started = time.perf_counter()
            options = {"model": model, "engine": engine, "device": device, "encoder": encoder, "preset": preset}
            try:
                output = Path(folder) / f"{encoder}.mkv"
                result = hdrtv.convert(
                    source, output, on_progress=lambda _, times=times: times.append(time.perf_counter()), **options
                )
            except hdrtv.EngineError as error:
                print(f"    whole, {encoder}: {error}")
                continue
            rate = count / (time.perf_counter() - times[0])
            path = f"{result.decoder} to {encoder} {preset}"
            print(f"    whole, {path}: {rate:.2f} fps, after {times[0] - started:.1f} s to start", flush=True)


def benchmark(device: str, shrink: int) -> None:
    print(torch.cuda.get_device_name(device) if device != "cpu" else "CPU", f"PyTorch {torch.__version__}")
    has_tensorrt = find_spec("tensorrt") or find_spec("tensorrt_rtx")
    engines = ["torch", "cpu"] if device == "cpu" else ["torch", "tensorrt"] if has_tensorrt else ["torch"]
    for model, label, size, target in CASES:
        width, height = (side // shrink // 2 * 2 for side in size)
        task = make_task(model, FrameFormat(width, height, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
        eager = frames_a_second(GraphEngine(task, TorchRuntime(torch.device(device))), task)
        print(f"{label}, {width}x{height} (H100 target at full size: {target} fps): eager FP32 {eager:.2f} fps")
        for name in engines:
            speed = frames_a_second(open_engine(name, device, True, task, print), task)
            print(f"  {name} {speed:.2f} fps, {speed / eager:.1f} times eager FP32", flush=True)
            if model == "kunet-fast" and device != "cpu":
                staying = task._replace(output=replace(task.output, p010=True))
                speed = frames_a_second(open_engine(name, device, True, staying, print), staying)
                print(f"  {name} {speed:.2f} fps with frames that stay on the GPU", flush=True)
            if model == "kunet-fast":
                whole_conversions(model, task, name, device, 240 // shrink**2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("tests", "benchmark"))
    parser.add_argument("--device", default="cuda:0", help="the benchmark's device; cpu also works")
    parser.add_argument("--shrink", type=int, default=1, help="divide the benchmark's sizes, for a CPU")
    arguments = parser.parse_args()
    status = 0
    if arguments.only != "benchmark":
        suites = ["tests/engines/test_contract.py", "tests/engines/test_whole_conversions.py"]
        tests = [*suites, "-k", "gpu", "--require-gpu", "-q", "--tb=short"]
        # Most of the time goes to compiling, which several processes can share.
        status = subprocess.call([sys.executable, "-m", "pytest", *tests, *(["-n", "6"] if find_spec("xdist") else [])])
    if arguments.only != "tests":
        if arguments.device != "cpu" and not torch.cuda.is_available():
            sys.exit("PyTorch sees no GPU")
        benchmark(arguments.device, arguments.shrink)
    sys.exit(status)


if __name__ == "__main__":
    main()
