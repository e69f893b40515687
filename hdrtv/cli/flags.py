"""The options that `convert`, `preview` and `batch` share."""

from dataclasses import fields
from typing import Annotated, Any

from typer import Context, Option

from hdrtv.options import CHOICES, Settings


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
Transfer = Annotated[str, one_of("transfer", "The output's curve.")]
Codec = Annotated[str, one_of("codec", "One of {}.")]
Crf = Annotated[float, Option(help="HEVC and AV1 quality, 0 to 51. Lower is better.")]
Preset = Annotated[str, Option(help="The encoder's speed, from ultrafast to placebo.")]
Lossless = Annotated[bool, Option("--lossless", help="Encode without loss.")]
Encoder = Annotated[str, one_of("encoder", "The HEVC encoder.")]
EncoderParams = Annotated[str, Option(metavar="A=1:B=2", help="More parameters for the encoder.")]
PictureFormat = Annotated[str | None, one_of("picture_format", "What a folder's pictures become.")]
Drop = Annotated[
    list[str] | None, Option(metavar="TRACK", help="Leave out audio, subtitles, captions, or a track by number.")
]
Engine = Annotated[str, one_of("engine", "One of {}.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N.")]
Precision = Annotated[str, one_of("precision", "Of convolutions on a GPU.")]
Look = Annotated[str | None, Option(metavar="FILE", help="A show's own grade, from hdrtv fit.")]
ChunkSeconds = Annotated[
    float | None, Option(help="The length of the chunks that resume and are shared out: 30, or 0 for one.")
]
