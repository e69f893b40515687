"""Making and reading media for tests, without the package's own video code."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pytest

from hdrtv.cli.main import run_command
from tests.conftest import need

HDRTV = str(Path(sys.executable).with_name("hdrtv"))


def run_hdrtv(*arguments, **options):
    return subprocess.run([HDRTV, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def call_hdrtv(*arguments):
    """The command line, in this process, which saves a second. What C libraries print is not seen."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err, pytest.raises(SystemExit) as end:
        run_command(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, end.value.code, out.getvalue(), err.getvalue())


def ffmpeg(*arguments):
    need("ffmpeg")
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def ffprobe(path, *arguments, hook=None):
    need("ffprobe")
    command = ["ffprobe", "-v", "error", "-of", "json", *arguments, f"file:{path}"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout, object_pairs_hook=hook)


def mediainfo(path):
    """The first track of each type."""
    need("mediainfo")
    report = json.loads(subprocess.run(["mediainfo", "--Output=JSON", path], capture_output=True, check=True).stdout)
    return {track["@type"]: track for track in reversed(report["media"]["track"])}


def write_clip(path, frames, pixel_format="yuv420p", codec="ffv1", rate=25, tags=(1, 1, 1)):
    """A lossless limited-range clip from (Y, Cb, Cr) planes. `tags` are H.273's primaries, transfer and matrix."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate)
        context = stream.codec_context
        context.height, context.width = frames[0][0].shape
        context.pix_fmt = pixel_format
        context.color_primaries, context.color_trc, context.colorspace = tags
        context.color_range = 1
        for planes in frames:
            frame = av.VideoFrame(context.width, context.height, pixel_format)
            for target, plane in zip(frame_planes(frame), planes, strict=True):
                target[:] = plane
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def grey_frame(luma, neutral=128):
    chroma = np.full((luma.shape[0] // 2, luma.shape[1] // 2), neutral)
    return luma, chroma, chroma


def frame_planes(frame):
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def read_frames(path):
    """Each frame's planes, as integers."""
    with av.open(f"file:{path}") as container:
        return [[plane.astype(int) for plane in frame_planes(frame)] for frame in container.decode(video=0)]


def frame_times(path):
    with av.open(f"file:{path}") as container:
        return np.array([frame.time for frame in container.decode(video=0)])


def packets(path, kind="audio"):
    """The payloads of each track of a kind."""
    with av.open(f"file:{path}") as container:
        tracks = {stream.index: [] for stream in container.streams if stream.type == kind}
        for packet in container.demux():
            if packet.size and packet.stream.index in tracks:
                tracks[packet.stream.index].append(bytes(packet))
    return list(tracks.values())


def patch_codes(planes):
    """The codes at the centres of a 4x2 grid, as (8, 3)."""
    centres = [((2 * row + 1) / 4, (2 * column + 1) / 8) for row in range(2) for column in range(4)]
    return np.array([[plane[int(y * len(plane)), int(x * plane.shape[1])] for plane in planes] for y, x in centres])


def pcm(path, track=0):
    """A track's samples, as FFmpeg decodes them."""
    return ffmpeg("-i", f"file:{path}", "-map", f"0:a:{track}", "-f", "s32le", "-")


def intact_frames(container):
    for packet in container.demux(audio=0):
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def flash_and_beep(path):
    """When a test clip's picture first turns white, when its tone starts, and when its first frame is shown."""
    times = frame_times(path)
    levels = np.array([planes[0].mean() for planes in read_frames(path)])
    with av.open(f"file:{path}") as container:
        for frame in intact_frames(container):
            samples = frame.to_ndarray().ravel()
            loud = np.flatnonzero(
                np.abs(samples / (np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1)) > 0.2
            )
            if loud.size:
                return times[np.argmax(levels > 0.9 * levels.max())], frame.time + loud[0] / frame.sample_rate, times[0]
    raise AssertionError("no beep")


class Sound(NamedTuple):
    first: float  # The times of its first and its last sample.
    last: float
    samples: np.ndarray  # (count, channels), from -1 to 1.


def sounds(path):
    """Each sound track, as FFmpeg decodes it. Every frame of a track must have the same channels."""
    with av.open(f"file:{path}") as container:
        tracks = {stream.index: [] for stream in container.streams.audio}
        for packet in container.demux(*container.streams.audio):
            tracks[packet.stream.index] += packet.decode()
    return [
        Sound(
            frames[0].time, frames[-1].time + frames[-1].samples / frames[-1].rate, np.vstack([*map(samples, frames)])
        )
        for frames in tracks.values()
    ]


def samples(frame):
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    return values / (1 << 8 * values.itemsize - 1) if values.dtype.kind == "i" else values


def cues(path, track=0):
    """(start, end, words), counted from the first frame."""
    with av.open(str(path)) as container:
        origin = container.streams.video[0].start_time * float(container.streams.video[0].time_base)
        stream, found = container.streams.subtitles[track], []
        for packet in container.demux(stream):
            if packet.size and (parts := stream.codec_context.decode2(packet)):
                start = packet.pts * float(packet.time_base) - origin
                found.append(
                    (
                        round(start, 2),
                        round(start + packet.duration * float(packet.time_base), 2),
                        parts[0].dialogue.decode(),
                    )
                )
    return found


def captions(path):
    with av.open(str(path)) as container:
        return [bytes(frame.side_data.get("A53_CC") or b"") for frame in container.decode(video=0)]
