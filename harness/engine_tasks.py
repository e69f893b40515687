"""Tasks and frames for running an engine directly. Nothing here needs colour-science, which a GPU machine may lack."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.seeded import lively_state
from hdrtv.analysis.grading import Graded
from hdrtv.analysis.measures import Needs
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import ColorSpec, Matrix, Primaries
from hdrtv.engines.baking import bake
from hdrtv.engines.base import Memory, Task
from hdrtv.engines.verify import probe_frame
from hdrtv.frames import FrameBatch, FrameFormat, output_picture_format, output_video_format
from hdrtv.kinds.catalog import load_model, network_model
from hdrtv.kinds.paper_graph import PaperNetwork
from hdrtv.models.networks import Paper
from hdrtv.models.published import kunet_from_published
from hdrtv.models.table import Grade

LAYOUTS = {
    "8-bit 4:2:0": FrameFormat(182, 102, 8, ColorSpec(), (2, 2), (0.0, 0.5)),
    "10-bit 4:2:2": FrameFormat(128, 70, 10, ColorSpec(Primaries.BT601_625, matrix=Matrix.BT601), (2, 1)),
    "16-bit RGB": FrameFormat(61, 35, 16, ColorSpec(matrix=Matrix.RGB, full_range=True)),
}
EVERYTHING = dict.fromkeys(Needs._fields, True) | {"graphics": "always"}


@cache
def model_named(name):
    """`image`, `video` and `narrow` are untrained whole networks: the paper's two, and a cheap one."""
    if name not in ("narrow", "image", "video"):
        return load_model(name)
    state = lively_state("video", width=8) if name == "narrow" else lively_state(name)
    return network_model(name, PaperNetwork(Paper(kunet_from_published(state))))


def make_task(name, source, **needs):
    size = source.width, source.height
    output = output_picture_format(*size) if source.color.matrix is Matrix.RGB else output_video_format(*size)
    return Task(model_named(name), source, output, needs=Needs(**needs))


@cache
def graded_for(model, color, peak=1000.0):
    grade = Grade(MasteringDisplay(Primaries.P3_D65, peak))
    return Graded(bake(model, color, grade), lambda: bake(model, color, replace(grade, strength=0.0)))


def frames(source, count):
    """Different frames, and none of them the one that engines are verified on."""
    return FrameBatch(source, tuple(probe_frame(source, seed).frames[0] for seed in range(1, count + 1)))


def titled_frames(source, count):
    """Limited-range frames with a lamp's super-whites, and a title that holds still while the picture changes."""
    title = Image.new("L", (source.width, source.height))
    ImageDraw.Draw(title).text(
        (10, 0.75 * source.height), "Weather 21:45", 255, ImageFont.load_default(source.height / 7)
    )
    batch = frames(source, count)
    ink = np.asarray(title) / 255
    scale = 2 ** (source.bits - 8)
    for frame in batch.frames:
        luma = frame.planes[0]
        luma[:] = (1.07 * luma).clip(0, 254 * scale) * (1 - ink) + 235 * scale * ink
    return batch


def outcome_of(engine, batch, peak=1000.0, memory=None):
    """`peak` is one for all the frames, or one for each."""
    model = engine.task.model
    peaks = peak if isinstance(peak, tuple) else [peak] * len(batch.frames)
    return engine.begin(batch, [graded_for(model, batch.format.color, each) for each in peaks], memory or Memory())()


def run(engine, batch, peak=1000.0, memory=None):
    """The converted frames, and their light."""
    _, converted, measures = outcome_of(engine, batch, peak, memory)
    return converted, [each.light for each in measures]
