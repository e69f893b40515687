"""A finished file as the system's FFmpeg decodes it, with bilinear chroma."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import av
import colour
import numpy as np
from scipy import ndimage

import hdrtv
from harness.pictures import luminance, nits


def decoded_frames(path: Path) -> Iterator[np.ndarray]:
    """As 16-bit G', B' and R' planes (3, H, W)."""
    with av.open(str(path)) as container:
        shape = 3, container.streams.video[0].height, container.streams.video[0].width
    to_rgb = "zscale=f=bilinear:r=full,format=gbrp16le"
    command = ["ffmpeg", "-v", "error", "-nostdin", "-i", path, "-vf", to_rgb, "-f", "rawvideo", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as decoder:
        while frame := decoder.stdout.read(2 * np.prod(shape)):
            yield np.frombuffer(frame, "<u2").reshape(shape)


def decoded_peak_nits(path: Path) -> float:
    return float(nits(max(np.quantile(frame.max(0), 0.9999) for frame in decoded_frames(path)) / 65535))


def stroke_errors(source: Path, output: Path, **options) -> tuple[float, float]:
    """For text on a plain ground: the last frame's Delta E ITP from the 4:4:4 picture, on and around strokes."""
    with av.open(str(source)) as container:
        *_, whole = hdrtv.Converter(**options).stream(container.decode(video=0))
    *_, planes = decoded_frames(output)
    contrast = np.abs(luminance(whole.rgb) - luminance(whole.rgb[0, 0]))
    strokes = contrast > 0.6 * contrast.max()
    near = ndimage.maximum_filter(strokes, 7)
    pictures = whole.rgb[near], np.moveaxis(planes[[2, 0, 1]], 0, -1)[near] / 65535
    errors = colour.difference.delta_E_ITP(*(colour.RGB_to_ICtCp(nits(each)) for each in pictures))
    return float(errors[strokes[near]].mean()), float(errors[~strokes[near]].mean())
