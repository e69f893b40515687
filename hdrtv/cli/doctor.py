"""`hdrtv doctor`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.text import printable


def doctor(
    device: Annotated[str | None, Option(help="The GPU to try, as cuda:N.")] = None,
    as_json: Json = False,
) -> None:
    """List the engines and encoders that work here, and why the others do not."""
    findings = hdrtv.doctor(device)
    if as_json:
        print(json.dumps({"version": 1, "findings": [asdict(finding) for finding in findings]}))
        return
    for finding in findings:
        print(f"{finding.kind:8} {finding.name:9} {'works' if finding.works else 'no':6} {printable(finding.detail)}")
