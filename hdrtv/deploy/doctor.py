"""`hdrtv.doctor`: which engines and encoders work here, found by running each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.converter import Converter
from hdrtv.engines.availability import ENGINES
from hdrtv.engines.base import Memory
from hdrtv.errors import HdrtvError
from hdrtv.frames import Frame, FrameBatch, FrameFormat, output_video_format
from hdrtv.media.write.codecs import CODECS, Encoding
from hdrtv.options import EngineName, Options
from hdrtv.schema import choices_of


@dataclass(frozen=True)
class Finding:
    """The outcome of trying one engine or encoder."""

    kind: str  # "engine" or "encoder".
    name: str
    works: bool
    detail: str  # What it runs on, or why it does not.


def doctor(device: str | None = None) -> list[Finding]:
    """Try each engine, in the order that `--engine auto` does, and each encoder. `device` is the GPU to use."""
    Options.checked({"engine": "tensorrt", "device": device})
    engines = [_finding("engine", name, partial(_try_engine, name, device)) for name in ENGINES]
    encoders = [_finding("encoder", name, partial(_try_encoder, each, device)) for name, each in _encoders().items()]
    return engines + encoders


def _encoders() -> dict[str, dict[str, str]]:
    """Give the options that select each distinct encoder. One that writes several codecs is named after the first."""
    first_codecs: dict[str, str] = {}
    for name, codec in CODECS.items():
        first_codecs.setdefault(codec.encoder, name)
    for_hevc = {name: {"encoder": name} for name in choices_of(Options.model_fields["encoder"])}
    return for_hevc | {name: {"codec": name} for name in first_codecs.values() if name != "hevc"}


def _finding(kind: str, name: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(kind, name, True, attempt())
    except HdrtvError as error:
        return Finding(kind, name, False, str(error))


def _try_engine(kind: EngineName, device: str | None) -> str:
    source = FrameFormat(256, 144, 8, ColorSpec(), (2, 2), (0.0, 0.5))
    grey = FrameBatch(source, (Frame(tuple(np.full(shape, 128, np.uint8) for shape in source.plane_shapes)),))
    with Converter(engine=kind, device=None if kind == "cpu" else device) as converter:
        engine = converter.open(source, output_video_format(source.width, source.height), converter.notices.add)
        converter.begin(engine, grey, Memory())()
    return "; ".join([f"converted a frame on {engine.label}", *converter.notices])


def _try_encoder(options: dict[str, str], device: str | None) -> str:
    chosen = Options.checked(
        options | {"device": device, "transfer": "sdr" if options.get("codec") == "h264" else "pq"}
    )
    encoding = Encoding(chosen)
    encoding.check(output_video_format(640, 360, chosen.output_transfer, CODECS[chosen.codec].chroma_step or (2, 2)))
    return f"opened {encoding.encoder} for {chosen.output_transfer.label}"
