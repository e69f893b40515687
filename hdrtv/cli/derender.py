"""`hdrtv derender` and its four commands."""

import json
from typing import Annotated

from typer import Argument, Option, Typer

import hdrtv
from hdrtv.cli.flags import Json, Overwrite
from hdrtv.text import printable

derender = Typer(no_args_is_help=True, rich_markup_mode=None, help="Camera JPEGs to scene colour, with uncertainty.")
Camera = Annotated[str, Argument(metavar="CAMERA", help="A file from calibrate, or srgb for the standard curve.")]
_ROWS = {
    "rmse": "RMSE",
    "relative_rmse": "relative RMSE",
    "rmse_out_of_gamut": "RMSE outside sRGB",
    "relative_rmse_out_of_gamut": "relative RMSE outside sRGB",
    "coverage_95": "inside the 95% interval",
    "deviation_mid_level": "deviation at mid level",
    "deviation_near_clipping": "deviation near clipping",
}


@derender.command()
def calibrate(
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A CSV file of colour pairs, or a folder of JPEGs and RAWs.")],
    camera: Annotated[str, Argument(metavar="CAMERA", help="The camera file to write.")],
    raw: Annotated[str | None, Option(metavar="FOLDER", help="The RAWs, if apart, as from a second camera.")] = None,
    hold_out: Annotated[str | None, Option(metavar="COLUMN", help="Score on unseen values of this column.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn how a camera renders colours, and score that on held-out pairs."""
    scores = hdrtv.calibrate(pairs, camera, raw=raw, hold_out=hold_out, overwrite=overwrite)
    lines = [
        printable(f"{camera}: calibrated from {scores['pairs']} pairs"),
        "",
        f"{'held out':28}{'local GP':>10}{'baseline':>10}",
    ]
    for key, label in _ROWS.items():
        cells = ("-" if each.get(key) is None else f"{each[key]:.3g}" for each in (scores, scores["baseline"]))
        lines.append(f"{label:28}" + "".join(f"{cell:>10}" for cell in cells))
    print(json.dumps(scores) if as_json else "\n".join(lines))


@derender.command()
def apply(
    camera: Camera,
    picture: Annotated[str, Argument(metavar="PICTURE", help="A picture from that camera.")],
    output: Annotated[str, Argument(metavar="OUT", help="The .exr file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Turn a picture into linear mean and standard deviation."""
    hdrtv.derender_picture(camera, picture, output, overwrite=overwrite)
    print(printable(f"{output}: written"))


@derender.command()
def merge(
    camera: Annotated[str, Argument(metavar="CAMERA", help="A file from calibrate; srgb; or auto, to use the stack.")],
    stack: Annotated[str, Argument(metavar="STACK", help="A folder of aligned exposures.")],
    output: Annotated[str, Argument(metavar="OUT", help="An .exr file, or a .png or .tif for PQ.")],
    times: Annotated[str | None, Option(help="Shutter times, as 1/4,1/60 or a CSV file, in place of EXIF's.")] = None,
    seconds: Annotated[float | None, Option(help="The shutter time to scale to. The middle one by default.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fuse an exposure stack into one wide-gamut HDR picture."""
    hdrtv.merge_exposures(camera, stack, output, times=times, seconds=seconds, overwrite=overwrite)
    print(printable(f"{output}: written"))


@derender.command()
def normals(
    camera: Camera,
    lights: Annotated[str, Argument(metavar="LIGHTS", help="A CSV file with the columns file, x, y and z.")],
    output: Annotated[str, Argument(metavar="OUT", help="The folder to write to.")],
    mask: Annotated[str | None, Option(metavar="PICTURE", help="White on the object, and black around it.")] = None,
    method: Annotated[str, Option(metavar="gp|baseline|codes", help="How codes become light.")] = "gp",
    overwrite: Overwrite = False,
) -> None:
    """Find a surface's normals, albedo and height by photometric stereo."""
    hdrtv.surface_normals(camera, lights, output, mask=mask, method=method.lower(), overwrite=overwrite)
    print(printable(f"{output}: written"))
