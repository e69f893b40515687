"""Running a model on pictures in memory, and judging the result with colour-science."""

from contextlib import closing
from functools import cache
from pathlib import Path

import av
import colour
import numpy as np

from hdrtv.analysis.grading import Graded
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import ColorSpec, Matrix, Primaries
from hdrtv.engines.baking import bake
from hdrtv.engines.base import Memory, Task
from hdrtv.engines.select import open_engine
from hdrtv.frames import Frame, FrameBatch, FrameFormat, output_picture_format
from hdrtv.kinds.catalog import load_model
from hdrtv.models.table import Grade

SAMPLE = Path(__file__).parent.parent / "samples" / "bunny.mp4"
CODE = 1 / 876  # One ten-bit limited-range code, in PQ.
model_named = cache(load_model)


@cache
def baked_for(model, color, peak=1000.0, white=203.0, strength=1.0):
    gamut = Primaries.BT2020 if color.primaries is Primaries.BT2020 else Primaries.P3_D65
    return bake(model_named(model), color, Grade(MasteringDisplay(gamut, peak), white, strength))


def rgb_batch(rgb, primaries=Primaries.BT709, bits=16):
    color = ColorSpec(primaries, matrix=Matrix.RGB, full_range=True)
    format = FrameFormat(rgb.shape[1], rgb.shape[0], bits, color)
    planes = tuple(np.round(rgb[..., channel] * (2**bits - 1)).astype(format.dtype, order="C") for channel in range(3))
    return FrameBatch(format, (Frame(planes),))


def to_pq(rgb, model="kunet-fast", share=None, primaries=Primaries.BT709, bits=16, memory=None, **levels):
    """R'G'B' (H, W, 3) through the CPU engine. `share`, of the lift, stands in for any surroundings."""
    batch = rgb_batch(rgb, primaries, bits)
    baked = baked_for(model, batch.format.color, **levels)
    task = Task(model_named(model), batch.format, output_picture_format(rgb.shape[1], rgb.shape[0]))
    with closing(open_engine("cpu", "cpu", False, task, print)) as engine:
        grades = [Graded(baked, lambda: baked)]
        if share is None or not task.model.lift:
            converted = engine.begin(batch, grades, memory or Memory())().converted
        else:
            [(maps, *_)] = task.model.lift.analyser(task.needs)(batch, grades, map)
            maps = maps._replace(
                offset=np.full_like(maps.offset, share), allowed=0 * maps.allowed, ceiling=1 + 0 * maps.ceiling
            )
            converted, _ = engine.apply(batch, [maps], [baked])
    return np.stack(converted.frames[0].planes, -1) / 65535


def nits(pq):
    return colour.models.eotf_ST2084(pq)


def luminance(pq):
    return nits(pq) @ colour.RGB_COLOURSPACES["ITU-R BT.2020"].matrix_RGB_to_XYZ[1]


def in_codes(pq):
    """Luminance on the ten-bit PQ scale."""
    return colour.models.eotf_inverse_ST2084(luminance(pq)) / CODE


def direct_pq(rgb):
    linear = colour.RGB_to_RGB(colour.models.eotf_BT1886(rgb), "ITU-R BT.709", "ITU-R BT.2020", None)
    return colour.models.eotf_inverse_ST2084(203 * linear)


@cache
def real_picture():
    with av.open(str(SAMPLE)) as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb24")[::2, ::2] / 255


def lamp_picture():
    """A dim scene with one small clipped light and its glow."""
    picture = real_picture()
    y, x = np.ogrid[: len(picture), : picture.shape[1]]
    glow = 30 / (1 + ((x - 400) ** 2 + (y - 100) ** 2) / 16) ** 1.3
    return (0.15 * picture**2.4 + glow[..., None]).clip(0, 1) ** (1 / 2.4)
