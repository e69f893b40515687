"""Light levels of a finished file, as the system's FFmpeg decodes it."""

import subprocess
from pathlib import Path

import av
import numpy as np

from hdrtv.color.transfer import pq_to_nits


def decoded_peak_nits(path: Path) -> float:
    with av.open(str(path)) as container:
        pixels = container.streams.video[0].width * container.streams.video[0].height
    to_rgb = "zscale=f=bilinear:r=full,format=gbrp16le"
    command = ["ffmpeg", "-v", "error", "-nostdin", "-i", path, "-vf", to_rgb, "-f", "rawvideo", "-"]
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as decoder:
        while frame := decoder.stdout.read(6 * pixels):
            peak = max(peak, np.quantile(np.frombuffer(frame, "<u2").reshape(3, -1).max(0), 0.9999))
    return float(pq_to_nits(np.array(peak / 65535)))
