"""`hdrtv preview`."""

from typing import Annotated, Any

from typer import Argument

import hdrtv
from hdrtv.cli.flags import with_flags
from hdrtv.cli.terminal import say
from hdrtv.options import EngineOptions, OutputOptions, PreviewOptions
from hdrtv.text import printable


@with_flags(PreviewOptions, without=["transfer", *OutputOptions.model_fields, *EngineOptions.model_fields])
def preview(
    source: Annotated[str, Argument(metavar="IN", help="An SDR video or picture.")],
    output: Annotated[str, Argument(metavar="OUT", help="The .png sheet to write.")],
    **options: Any,
) -> None:
    """Show a few frames as source, conversion and false colour, before a long job."""
    for notice in hdrtv.preview(source, output, **options):
        say(f"note: {notice}")
    print(printable(f"{output}: written"))
