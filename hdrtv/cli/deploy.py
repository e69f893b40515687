"""`hdrtv doctor` and `hdrtv export`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import hdrtv
from hdrtv.cli.flags import Json, Overwrite
from hdrtv.text import printable


def doctor(
    device: Annotated[str | None, Option(help="The GPU to try, as cuda:N.")] = None, as_json: Json = False
) -> None:
    """List the engines and encoders that work here, and why the others do not."""
    findings = hdrtv.doctor(device)
    if as_json:
        print(json.dumps({"version": 1, "findings": [asdict(finding) for finding in findings]}))
        return
    for finding in findings:
        print(f"{finding.kind:8} {finding.name:9} {'works' if finding.works else 'no':6} {printable(finding.detail)}")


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
