"""The options that `convert` and `preview` share."""

from dataclasses import fields
from typing import Annotated, Any

from typer import Context, Option

from hdrtv.pipelines.settings import CHOICES, Settings


def one_of(name: str, text: str) -> Any:
    """A few choices are listed beside the option's name. For more, `text` has a {} to list them in."""
    choices = CHOICES[name]
    return Option(metavar="|".join(choices) if len(choices) < 4 else "NAME", help=text.format(", ".join(choices)))


def settings_given(context: Context) -> dict[str, Any]:
    return {field.name: context.params[field.name] for field in fields(Settings) if field.name in context.params}


Model = Annotated[str, Option(help="kunet-fast, kunet, direct, bt2446a, or a weights file.")]
Peak = Annotated[float, Option(help="The mastering display's peak, in nits.")]
White = Annotated[float, Option(help="Where SDR white sits before expansion, in nits.")]
Strength = Annotated[float, Option(help="From 0, the direct mapping, to 1, the model.")]
Gamut = Annotated[str | None, one_of("gamut", "The display's gamut. p3, unless the source is BT.2020.")]
SourceMatrix = Annotated[str | None, one_of("source_matrix", "In place of the source's tag: {}.")]
SourcePrimaries = Annotated[str | None, one_of("source_primaries", "In place of the source's tag: {}.")]
SourceTransfer = Annotated[str | None, one_of("source_transfer", "In place of the source's tag.")]
SourceRange = Annotated[str | None, one_of("source_range", "In place of the source's tag.")]
Deinterlace = Annotated[str, one_of("deinterlace", "auto follows the source's flags.")]
Start = Annotated[str | None, Option(metavar="TIME", help="Where to start: seconds or HH:MM:SS.")]
Duration = Annotated[str | None, Option(metavar="TIME", help="How much to take.")]
Fps = Annotated[str | None, Option(metavar="RATE", help="The frame rate of numbered pictures.")]
Salvage = Annotated[bool, Option("--salvage", help="Take what a damaged source has, and list the damage.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
