"""`hdrtv convert`."""

import json
import os
import sys
from dataclasses import fields
from typing import Annotated

from typer import Argument, Context, Option

import hdrtv
from hdrtv.cli import flags as options
from hdrtv.cli.reports import table
from hdrtv.cli.terminal import progress_bar, say
from hdrtv.conversion.result import ConvertResult
from hdrtv.errors import OutputError, SettingError
from hdrtv.options import Settings
from hdrtv.text import printable


def convert(
    context: Context,
    source: Annotated[str, Argument(metavar="IN", help="An SDR video, a picture, or a folder of pictures.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="An .mkv, .mp4, .mov, .y4m, .png, .tif or .exr file; a folder; or - for Y4M.")
    ],
    model: options.Model = Settings.model,
    look: options.Look = None,
    peak: options.Peak = Settings.peak,
    white: options.White = Settings.white,
    strength: options.Strength = Settings.strength,
    transfer: options.Transfer = Settings.transfer,
    gamut: options.Gamut = None,
    codec: options.Codec = Settings.codec,
    crf: options.Crf = Settings.crf,
    preset: options.Preset = Settings.preset,
    lossless: options.Lossless = False,
    encoder: options.Encoder = Settings.encoder,
    encoder_params: options.EncoderParams = "",
    picture_format: options.PictureFormat = None,
    chunk_seconds: options.ChunkSeconds = None,
    drop: options.Drop = None,
    source_matrix: options.SourceMatrix = None,
    source_primaries: options.SourcePrimaries = None,
    source_transfer: options.SourceTransfer = None,
    source_range: options.SourceRange = None,
    deinterlace: options.Deinterlace = Settings.deinterlace,
    start: options.Start = None,
    duration: options.Duration = None,
    fps: options.Fps = None,
    salvage: options.Salvage = False,
    engine: options.Engine = Settings.engine,
    device: options.Device = None,
    precision: options.Precision = Settings.precision,
    report: Annotated[list[str] | None, Option(metavar="FILE", help="Write a report, as .html, .json or .csv.")] = None,
    reference: Annotated[str | None, Option(metavar="HDR", help="Audit the output against this ground truth.")] = None,
    overwrite: options.Overwrite = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Convert an SDR video, picture or folder of pictures to HDR10."""
    piped = output == "-"
    if piped and sys.stdout.isatty():
        raise SettingError("- writes raw video to standard output; pipe it into an encoder")
    try:
        with progress_bar("fps") as update:
            result = hdrtv.convert(
                source,
                output,
                report=report or (),
                reference=reference,
                on_progress=lambda now: update("Converting", *now),
                **options.settings_given(context),
            )
    except OutputError:
        if piped:  # Or Python would try to flush the broken pipe once more on its way out, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
    for notice in result.notices:
        say(f"note: {notice}")
    print(_json(result) if as_json else _summary(result), file=sys.stderr if piped else sys.stdout)


def _json(result: ConvertResult) -> str:
    values = {field.name: getattr(result, field.name) for field in fields(result) if field.name != "report"}
    return json.dumps(values | ({"summary": result.report.summary} if result.report else {}))


def _summary(result: ConvertResult) -> str:
    light = "HLG" if result.max_cll is None else f"MaxCLL {result.max_cll}, MaxFALL {result.max_fall} nits"
    return (
        f"{printable(result.output)}: {result.frames} frame{'s' * (result.frames != 1)} in {result.seconds:.1f} s "
        f"({result.frames / result.seconds:.1f} fps), {printable(result.model)} on {result.engine}, {light}"
    ) + (f"\n\n{table(result.report)}" if result.report else "")
