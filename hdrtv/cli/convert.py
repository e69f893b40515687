"""`hdrtv convert` and `hdrtv preview`."""

import json
import os
import sys
from typing import Annotated, Any

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.cli.measure import table
from hdrtv.cli.terminal import give_up_standard_output, progress_bar, say
from hdrtv.errors import OutputError, SettingError
from hdrtv.text import printable


def convert(
    source: Annotated[
        str, Argument(metavar="IN", help="A video, a picture, a folder of pictures, or - for standard input.")
    ],
    output: Annotated[
        str,
        Argument(
            metavar="OUT",
            help="An .mkv, .mp4, .mov, .mxf, .ts, .y4m, .png, .tif or .exr file; a folder; or - (see --format).",
        ),
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert an SDR video, picture or folder of pictures to HDR10; or HDR to another transfer, or to SDR."""
    piped = output == "-"
    if piped and os.isatty(1):
        raise SettingError("- writes video to standard output; pipe it into another program")
    try:
        with progress_bar("fps") as update:
            result = hdrtv.convert(source, output, on_progress=lambda now: update("Converting", *now), **options)
    except OutputError:
        if piped:
            give_up_standard_output()
        raise
    is_live = options.get("format", "").lower() == "ts"  # Then the notes were printed as they came.
    for notice in () if is_live else result.notices:
        say(f"note: {notice}")
    print(json.dumps(result.to_dict()) if as_json else _summary(result), file=sys.stderr if piped else sys.stdout)


def _summary(result: "hdrtv.ConvertResult") -> str:
    light = {
        "pq": f", MaxCLL {result.max_cll}, MaxFALL {result.max_fall} nits",
        "hlg": f", HLG with a peak of {result.max_cll} and a highest average of {result.max_fall} nits",
    }.get(result.transfer, "")
    how = result.model if result.route.startswith("SDR") and light else f"{result.route} by {result.model}"
    return (
        f"{printable(result.output)}: {result.frames} frame{'s' * (result.frames != 1)} in {result.seconds:.1f} s "
        f"({result.frames / result.seconds:.1f} fps), {printable(how.removesuffix(' by none'))} on {result.engine}, "
        f"decoded by {result.decoder}{light}"
    ) + (f"\n\n{table(result.report)}" if result.report else "")


def preview(
    source: Annotated[str, Argument(metavar="IN", help="An SDR video or picture.")],
    output: Annotated[str, Argument(metavar="OUT", help="The .png sheet to write.")],
    **options: Any,
) -> None:
    """Show a few frames as source, conversion, false colour and graphics, before a long job."""
    for notice in hdrtv.preview(source, output, **options):
        say(f"note: {notice}")
    print(printable(f"{output}: written"))
