"""`hdrtv export`."""

from typing import Annotated

from typer import Argument, Option

import hdrtv
from hdrtv.cli.flags import Overwrite
from hdrtv.text import printable


def export(
    recipe: Annotated[
        str,
        Argument(metavar="RECIPE", help="A TOML file, such as those in engines/. For a .cube, also a look or a model."),
    ],
    output: Annotated[str, Argument(metavar="OUT", help="An .onnx file, an .engine file for TensorRT, or a .cube.")],
    model: Annotated[str | None, Option(help="A model or weights file, in place of the recipe's.")] = None,
    device: Annotated[str | None, Option(help="The GPU to build an engine for, as cuda:N.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a conversion as ONNX or a TensorRT engine, or a colour map as a .cube."""
    hdrtv.export(recipe, output, model=model, device=device, overwrite=overwrite)
    print(printable(f"{output}: written"))
