"""`hdrtv preview`."""

from typing import Annotated

from typer import Argument, Context, Option

import hdrtv
from hdrtv.cli import flags as options
from hdrtv.cli.terminal import say
from hdrtv.options import Settings
from hdrtv.text import printable


def preview(
    context: Context,
    source: Annotated[str, Argument(metavar="IN", help="An SDR video or picture.")],
    output: Annotated[str, Argument(metavar="OUT", help="The .png sheet to write.")],
    frames: Annotated[int, Option(help="How many frames to show.")] = 4,
    model: options.Model = Settings.model,
    look: options.Look = None,
    peak: options.Peak = Settings.peak,
    white: options.White = Settings.white,
    strength: options.Strength = Settings.strength,
    gamut: options.Gamut = None,
    source_matrix: options.SourceMatrix = None,
    source_primaries: options.SourcePrimaries = None,
    source_transfer: options.SourceTransfer = None,
    source_range: options.SourceRange = None,
    deinterlace: options.Deinterlace = Settings.deinterlace,
    start: options.Start = None,
    duration: options.Duration = None,
    fps: options.Fps = None,
    salvage: options.Salvage = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Show a few frames as source, conversion and false colour, before a long job."""
    for notice in hdrtv.preview(source, output, frames=frames, **options.settings_given(context)):
        say(f"note: {notice}")
    print(printable(f"{output}: written"))
