"""The host's time for a frame that stays on a GPU: python -m benchmarks.host [--json].

This is a whole `hdrtv.convert` with HDR10+, from the demuxer to the encoder's input. The decoder, the runtime and the
encoder answer at once, and device memory is PyTorch's `meta` device, where a copy costs only its call. So the time is
that of our own Python, and leaves out the calls into CUDA and TensorRT. It needs the torch extra, and no GPU.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import av
import torch

import hdrtv
from harness.nvidia import FrameOnGpu, Nvdec, standing_in
from hdrtv.engines.graph_engine import GraphEngine, Runtime
from hdrtv.engines.graphs import type_of

SIZES = {"uhd": (3840, 2160), "hd": (1920, 1080)}
WARM_UP_FRAMES = 200
TIMED_FRAMES = 2000
RUNS = 3


class Timed(Exception):
    """Enough frames have reached the encoder."""


class InstantRuntime(Runtime):
    """It makes room for each output, as TensorRT's does, and computes nothing."""

    kind = "torch"
    label = "instant"
    device = torch.device("meta")
    half = False

    def load(self, graph):
        makers = [
            (torch.zeros if name in ("found", "measured") else torch.empty, shape, type_of(name))
            for name, shape in graph.outputs.items()
        ]
        return lambda *inputs: [make(shape, dtype=kind) for make, shape, kind in makers]


class InstantNvdec(Nvdec):
    """It decodes the first packet, and then gives that picture for every packet."""

    def decode(self, packet):
        if packet is None or not packet.size:
            return []
        if "picture" not in vars(self):
            vars(self)["picture"] = [*super().decode(packet), *super().decode(None)][0].hidden
        self.picture.pts = packet.pts
        return [FrameOnGpu(self.picture, self.downloads)]


def write_source(path: Path, width: int, height: int) -> None:
    """One grey H.264 frame, many times over."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"}, width=width, height=height)
        picture = av.VideoFrame(width, height, "yuv420p")
        for plane in picture.planes:
            plane.update(b"\x80" * plane.buffer_size)
        [coded] = [*stream.encode(picture), *stream.encode(None)]
        for number in range(WARM_UP_FRAMES + TIMED_FRAMES + 1):
            packet = av.Packet(bytes(coded))
            packet.stream = stream
            packet.time_base = coded.time_base
            packet.pts = packet.dts = number
            packet.is_keyframe = True
            container.mux(packet)


def milliseconds_a_frame(source: Path) -> tuple[float, float]:
    """By the clock, and in CPU time over all threads."""
    marks = []

    def instant_nvenc(encoder, pictures):
        assert encoder.codec_context.pix_fmt == "cuda"
        for number, _ in enumerate(pictures):
            if number in (WARM_UP_FRAMES, WARM_UP_FRAMES + TIMED_FRAMES):
                marks.append((time.perf_counter(), time.process_time()))
        raise Timed

    def open_engine(kind, device, half, task, notify):
        return GraphEngine(task, InstantRuntime())

    options = {"decoder": "nvdec", "trust_source": True, "encoder": "nvenc", "hdr10plus": True, "chunk_seconds": 0}
    with (
        standing_in(lambda stream: InstantNvdec(stream, []), instant_nvenc),
        patch("hdrtv.converter.open_engine", open_engine),
        suppress(Timed),
    ):
        hdrtv.convert(source, source.with_name("out.mkv"), **options)
    (clock, cpu), (later_clock, later_cpu) = marks
    return 1000 * (later_clock - clock) / TIMED_FRAMES, 1000 * (later_cpu - cpu) / TIMED_FRAMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, size in SIZES.items():
            write_source(source := Path(folder) / f"{name}.mp4", *size)
            clock, cpu = zip(*(milliseconds_a_frame(source) for _ in range(RUNS)), strict=True)
            figures[f"{name}_ms"] = round(statistics.median(clock), 3)
            figures[f"{name}_cpu_ms"] = round(statistics.median(cpu), 3)
    print(json.dumps(figures) if as_json else "\n".join(f"{name:12}{value:.3f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
