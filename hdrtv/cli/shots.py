"""`hdrtv shots` and `hdrtv review`."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import hdrtv
from hdrtv.cli.flags import Json
from hdrtv.cli.terminal import Stopped, progress_bar, say
from hdrtv.text import printable

if TYPE_CHECKING:
    from hdrtv.shots.listing import ListedShot

Source = Annotated[str, Argument(metavar="IN", help="An SDR video.")]


def shots(source: Source, as_json: Json = False, **options: Any) -> None:
    """List a video's shots, with their timecodes and the light levels that they convert to."""
    with progress_bar("fps") as update:
        found = hdrtv.find_shots(source, on_progress=lambda now: update("Measuring", *now), **options)
    print(json.dumps({"version": 1, "source": source, "shots": list(map(asdict, found))}) if as_json else _table(found))


def _table(found: "list[ListedShot]") -> str:
    width = max(len(time) for shot in found for time in (shot.start, shot.end))
    lines = [f"{'shot':>4}  {'start':{width}}  {'end':{width}}  frames  peak nits  average"]
    for shot in found:
        light = "" if shot.peak_nits is None else f"{shot.peak_nits:9.0f}  {shot.average_nits:7.0f}"
        remarks = printable("; ".join(filter(None, (shot.name, *shot.trims))))
        lines.append(
            f"{shot.number:4}  {shot.start:{width}}  {shot.end:{width}}  {shot.frames:6}  {light}  {remarks}".rstrip()
        )
    return "\n".join(lines)


def review(source: Source, **options: Any) -> None:
    """Look through a conversion shot by shot in a browser, and trim it."""
    from hdrtv.review.serve import serving

    with serving(source, **options) as server:
        print(server.address, flush=True)
        say(printable(f"The page saves to {server.trims_path}. Press Ctrl-C to stop."))
        with suppress(Stopped):  # Ctrl-C is the usual way to end a review.
            server.run(open_browser=os.isatty(1) and not options.get("no_browser"))
