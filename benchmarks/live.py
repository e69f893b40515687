"""A live job's delay, and its memory and sync over an hour: python -m benchmarks.live [delay] [hour].

Needs Linux, an FFmpeg with libx264, and a machine that is doing nothing else.
"""

import argparse
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import av
import numpy as np

from benchmarks.speed import BT709, FFMPEG, HDRTV, SAMPLE, describe_machine

LIVE = [HDRTV, "convert", "-", "-", "--format", "ts", "--preset", "ultrafast"]
FEEDS = {
    "360p H.264": ["-s", "640x360", "-c:v", "libx264"],
    "720p H.264": ["-s", "1280x720", "-c:v", "libx264"],
    "576i MPEG-2": ["-vf", "scale=720:576,fps=50,interlace", "-flags", "+ilme+ildct", "-c:v", "mpeg2video", "-bf", "2"],
}
SECONDS = 25
START_SECONDS = 3  # The program has started by the time that the feed does.
HOUR = 3600
PACKET_BYTES = 188
VIDEO_START = b"\x41\x00"  # The first packet of a frame, on FFmpeg's PID for video.


def frames_in(stream: IO[bytes]) -> Iterator[tuple[float | None, bytes]]:
    """Yield each packet of a transport stream, with the time of the frame that starts in it."""
    while packet := stream.read(PACKET_BYTES):
        seconds = None
        if packet[1:3] == VIDEO_START:
            field = int.from_bytes(packet[packet.index(b"\0\0\1\xe0") + 9 :][:5])
            seconds = (field >> 3 & 7 << 30 | field >> 2 & 0x7FFF << 15 | field >> 1 & 0x7FFF) / 90_000
        yield seconds, packet


def delays(feed: Path) -> np.ndarray:
    """Send a feed at 25 frames a second, and give the seconds that each frame spends inside, from the first."""
    process = subprocess.Popen([*LIVE, "--audio", "aac"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=4096)
    assert process.stdin and process.stdout
    arrived: dict[float, float] = {}

    def send(pipe: IO[bytes]) -> None:
        time.sleep(START_SECONDS)
        started = time.monotonic()
        with pipe, feed.open("rb") as file:
            for seconds, packet in frames_in(file):
                if seconds is not None:
                    pipe.flush()
                    time.sleep(max(0, started + len(arrived) / 25 - time.monotonic()))
                    arrived[seconds] = time.monotonic()
                pipe.write(packet)

    threading.Thread(target=send, args=[process.stdin]).start()
    left = {seconds: time.monotonic() for seconds, _ in frames_in(process.stdout) if seconds is not None}
    return np.array([left[each] - arrived[each] for each in sorted(arrived)])


def delay(folder: Path) -> None:
    feed = folder / "feed.ts"
    for name, coding in FEEDS.items():
        inputs = ["-stream_loop", "-1", "-i", str(SAMPLE), "-f", "lavfi", "-i", "sine=r=48000"]
        tracks = ["-map", "0:v", "-map", "1", "-t", str(SECONDS), "-r", "25", "-g", "25", "-b:v", "4M"]
        subprocess.run([*FFMPEG, *inputs, *tracks, *coding, *BT709, feed], check=True)
        found = delays(feed)
        print(f"{name}: a frame leaves after {np.median(found):.2f} s, and at worst {found.max():.2f} s", flush=True)


def hour(folder: Path) -> None:
    feed, output = folder / "feed.ts", folder / "output.ts"
    flash = f"testsrc2=s=64x36:d={HOUR},drawbox=c=white:t=fill:enable='gt(t,{HOUR - 1.01})'"
    beep = f"aevalsrc='0.5*sin(2000*PI*t)*gte(t,{HOUR - 1})':s=48000:d={HOUR}"
    inputs = ["-f", "lavfi", "-i", flash, "-f", "lavfi", "-i", beep]
    subprocess.run([*FFMPEG, *inputs, "-c:v", "libx264", "-preset", "ultrafast", *BT709, feed], check=True)
    started = time.monotonic()
    megabytes = []
    with output.open("wb") as file, feed.open("rb") as source:
        process = subprocess.Popen([*LIVE, "--audio", "ac3"], stdin=source, stdout=subprocess.PIPE)
        assert process.stdout
        frames = 0
        for seconds, packet in frames_in(process.stdout):
            file.write(packet)
            if seconds is not None and (frames := frames + 1) % (25 * 60) == 25 * 55:
                status = Path(f"/proc/{process.pid}/status").read_text()
                megabytes.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6)
    print(f"An hour took {time.monotonic() - started:.0f} s; {megabytes[0]:.0f} MB after a minute, ", end="")
    print(f"{megabytes[-1]:.0f} MB at the end, and {max(megabytes):.0f} MB at most")
    print(
        f"The sound is late by {1000 * lateness(feed):.1f} ms in the feed, and {1000 * lateness(output):.1f} ms after"
    )


def lateness(path: Path) -> float:
    """Give the seconds from the flash to the beep."""
    flash = beep = None
    with av.open(str(path)) as container:
        container.seek((HOUR - 20) * av.time_base)
        for frame in container.decode(video=0, audio=0):
            if isinstance(frame, av.VideoFrame) and np.ptp(frame.to_ndarray(format="gray")) < 30:
                flash = flash or frame.time
            elif isinstance(frame, av.AudioFrame) and (loud := np.flatnonzero(_is_loud(frame.to_ndarray()[0]))).size:
                beep = beep or frame.time + loud[0] / frame.sample_rate
    assert flash and beep
    return beep - flash


def _is_loud(samples: np.ndarray) -> np.ndarray:
    return np.abs(samples) > 0.2 * (np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1)


def main() -> None:
    parts = {part.__name__: part for part in (delay, hour)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)}; all by default")
    chosen = parser.parse_args().parts or list(parts)
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
