"""`hdrtv.doctor`: which engines and encoders work here, found by running each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.converter import Converter
from hdrtv.engines.availability import ENGINES
from hdrtv.engines.base import Memory
from hdrtv.errors import HdrtvError
from hdrtv.frames import Frame, FrameBatch, FrameFormat, hdr_video_format
from hdrtv.media.write.codecs import CODECS, Encoding
from hdrtv.options import Options


@dataclass(frozen=True)
class Finding:
    kind: str  # "engine" or "encoder".
    name: str
    works: bool
    detail: str  # What it runs on, or why it does not.


def doctor(device: str | None = None) -> list[Finding]:
    """Try each engine, in the order that `--engine auto` does, and each encoder. `device` is the GPU to use."""
    Options.checked({"engine": "tensorrt", "device": device})
    engines = [_find("engine", name, partial(_try_engine, name, device)) for name in ENGINES]
    encoders = {"x265": {}, "nvenc": {"encoder": "nvenc"}} | {
        name: {"codec": name} for name in ("av1", "prores", "ffv1")
    }
    return engines + [_find("encoder", name, partial(_try_encoder, each, device)) for name, each in encoders.items()]


def _find(kind: str, name: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(kind, name, True, attempt())
    except HdrtvError as error:
        return Finding(kind, name, False, str(error))


def _try_engine(kind: Any, device: str | None) -> str:
    source = FrameFormat(256, 144, 8, ColorSpec(), (2, 2), (0.0, 0.5))
    grey = FrameBatch(source, (Frame(tuple(np.full(shape, 128, np.uint8) for shape in source.plane_shapes)),))
    with Converter(engine=kind, device=None if kind == "cpu" else device) as converter:
        engine = converter.open(source, hdr_video_format(source.width, source.height), converter.notices.add)
        converter.begin(engine, grey, Memory())()
    return "; ".join([f"converted a frame on {engine.label}", *converter.notices])


def _try_encoder(options: dict[str, str], device: str | None) -> str:
    encoding = Encoding(Options.checked(options | {"device": device}))
    encoding.check(hdr_video_format(640, 360, chroma_step=CODECS[encoding.codec].chroma_step or (2, 2)))
    return f"opened {encoding.encoder} for 10 bits"
