"""`hdrtv fit` and `hdrtv looks`."""

import json
from typing import Annotated, Any

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.cli.terminal import progress_bar
from hdrtv.errors import SettingError
from hdrtv.looks.names import BUNDLED_LOOKS
from hdrtv.text import printable


def fit(
    paths: Annotated[
        list[str],
        Argument(metavar="[SDR HDR] LOOK", help="The same material in SDR and in HDR, and the look to write."),
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Make a look for convert --look: from a reel in both versions, from LUTs, or from OpenColorIO views."""
    from_pictures = not options.keys() - {"overwrite"}
    if len(paths) != (3 if from_pictures else 1):
        raise SettingError("fit takes SDR HDR LOOK, or LOOK alone with --down-lut, --sdr-lut and --hdr-lut, or --ocio")
    if from_pictures:
        with progress_bar("fps") as update:
            facts = hdrtv.fit(*paths, on_progress=lambda now: update("Sampling", *now), **options)
        scores = (
            f"Delta E ITP on {facts['held_out_frames']} held-out frames: {facts['delta_e_itp']} with the look, "
            f"{facts['default_delta_e_itp']} with the default model"
        )
    else:
        facts = hdrtv.fit_rendering(paths[0], **options)
        scores = f"Delta E ITP on those made-up colours, after rounding the SDR to 8 bits: {facts['delta_e_itp']}"
    origin = f" from {facts['frames']} frames" if from_pictures else ""
    reach = f"up to {facts['peak_nits']} nits{' and beyond P3' * facts['beyond_p3']}"
    print(
        json.dumps(facts)
        if as_json
        else f"{printable(paths[-1])}: {facts['pairs']} colour pairs{origin}, {reach}\n{scores}"
    )


def looks(as_json: Json = False) -> None:
    """List the looks that convert --look knows by name, and the SDR that each is for."""
    if as_json:
        print(json.dumps({"version": 1, "looks": [{"name": name, "use": use} for name, use in BUNDLED_LOOKS.items()]}))
    else:
        print("\n".join(f"{name:9} {use}" for name, use in BUNDLED_LOOKS.items()))
