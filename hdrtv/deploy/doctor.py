"""`hdrtv.doctor`: which engines and encoders work here, found by running each."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import ColorSpec, Primaries
from hdrtv.engines.availability import ENGINES
from hdrtv.engines.select import Task, open_engine
from hdrtv.errors import HdrtvError
from hdrtv.frames import Frame, FrameBatch, FrameFormat, hdr_video_format
from hdrtv.media.write.codecs import CODECS, Encoding
from hdrtv.models.catalog import load_model
from hdrtv.models.table import Grade, bake
from hdrtv.options import Settings


@dataclass(frozen=True)
class Finding:
    kind: str  # "engine" or "encoder".
    name: str
    works: bool
    detail: str  # What it runs on, or why it does not.


def doctor(device: str | None = None) -> list[Finding]:
    """Engines come fastest first, so `--engine auto` takes the first that works. `device` is the GPU to try."""
    settings = Settings(engine="tensorrt", device=device)
    model, source = load_model(settings.model), FrameFormat(256, 144, 8, ColorSpec(), (2, 2), (0.0, 0.5))
    baked = bake(model, source.color, Grade(MasteringDisplay(Primaries.P3_D65, settings.peak)))
    task = Task(model, source, hdr_video_format(source.width, source.height), baked)
    engines = [_find("engine", name, partial(_try_engine, name, device, task)) for name in ENGINES]
    encodings = {"x265": Encoding(), "nvenc": Encoding(nvenc=True, gpu=settings.gpu)}
    encodings |= {name: Encoding(name) for name in ("av1", "prores", "ffv1")}
    return engines + [_find("encoder", name, partial(_try_encoder, each)) for name, each in encodings.items()]


def _find(kind: str, name: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(kind, name, True, attempt())
    except HdrtvError as error:
        return Finding(kind, name, False, str(error))


def _try_engine(name: str, device: str | None, task: Task) -> str:
    notices: list[str] = []
    grey = FrameBatch(task.source, (Frame(tuple(np.full(shape, 128, np.uint8) for shape in task.source.plane_shapes)),))
    with closing(open_engine(name, device, True, task, notices.append)) as engine:
        engine.apply(grey, engine.analyse(grey), task.baked)
    return "; ".join([f"converted a frame on {engine.name}", *notices])


def _try_encoder(encoding: Encoding) -> str:
    encoding.check(hdr_video_format(640, 360, chroma_step=CODECS[encoding.codec].chroma_step or (2, 2)))
    return f"opened {encoding.encoder} for 10 bits"
