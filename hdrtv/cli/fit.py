"""`hdrtv fit`."""

import json
from typing import Annotated

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json, Overwrite
from hdrtv.cli.terminal import progress_bar
from hdrtv.text import printable


def fit(
    sdr: Annotated[str, Argument(metavar="SDR", help="An SDR video, picture or folder.")],
    hdr: Annotated[str, Argument(metavar="HDR", help="The same material, graded in HDR.")],
    look: Annotated[str, Argument(metavar="LOOK", help="The look to write, such as show.look.")],
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a show's own grade, for convert --look."""
    with progress_bar("fps") as update:
        facts = hdrtv.fit(sdr, hdr, look, overwrite=overwrite, on_progress=lambda now: update("Sampling", *now))
    summary = (
        f"{printable(look)}: {facts['pairs']} colour pairs from {facts['frames']} frames, "
        f"up to {facts['peak_nits']} nits{' and beyond P3' * facts['beyond_p3']}\n"
        f"Delta E ITP on {facts['held_out_frames']} held-out frames: {facts['delta_e_itp']} with the look, "
        f"{facts['default_delta_e_itp']} with the default model"
    )
    print(json.dumps(facts) if as_json else summary)
