"""`hdrtv.export`: a conversion of one frame size, as ONNX or a TensorRT engine; or its colour map as a .cube."""

from contextlib import closing, nullcontext, suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hdrtv.color.spec import ColorSpec
from hdrtv.conversion.job import Job
from hdrtv.engines.availability import has_nvidia_driver, require, tensorrt_module, torch_device
from hdrtv.engines.select import Task
from hdrtv.errors import InputError, SettingError
from hdrtv.files.staging import staged_file
from hdrtv.files.tomlfile import read_toml
from hdrtv.frames import FrameFormat, hdr_video_format
from hdrtv.looks.cube import write_cube
from hdrtv.models.catalog import BUNDLED, ITU_MAPPINGS, PYTORCH_SUFFIXES
from hdrtv.models.checkpoint import read_checkpoint
from hdrtv.models.look import read_look
from hdrtv.options import Settings, settings_from_table

RECIPE_VERSION = 1
_SETTINGS = ("model", "look", "precision", "peak", "white", "strength", "gamut")
_CHROMA = {"4:2:0": ((2, 2), (0.0, 0.5)), "4:2:2": ((2, 1), (0.0, 0.0)), "4:4:4": ((1, 1), (0.0, 0.0))}
_SIDES = range(16, 8192 + 1, 2)
# Each key's default, its values, and those in words.
_LAYOUT: dict[str, tuple[Any, Any, str]] = {
    "version": (RECIPE_VERSION, [RECIPE_VERSION], str(RECIPE_VERSION)),
    "width": (1920, _SIDES, "an even number from 16 to 8192"),
    "height": (1080, _SIDES, "an even number from 16 to 8192"),
    "bits": (8, range(8, 17), "a whole number from 8 to 16"),
    "chroma": ("4:2:0", list(_CHROMA), f"one of {', '.join(_CHROMA)}"),
}


def export(
    recipe: str | PathLike[str],
    output: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write the conversion that a recipe describes to an .onnx, an .engine or a .cube file.

    `model` replaces the recipe's. In place of a recipe, a .cube can be given a look, a weights file or a model's name.
    """
    destination, suffix = Path(output), Path(output).suffix.lower()
    if suffix not in (".onnx", ".engine", ".cube"):
        raise SettingError(f"cannot export to {destination}: the output must end in .onnx, .engine or .cube")
    Settings(engine="tensorrt", device=device)
    if suffix == ".cube" and Path(recipe).suffix.lower() != ".toml":
        settings, source = _named(fspath(recipe), model), FrameFormat(16, 16, 8, ColorSpec())
    else:
        settings, source = _read_recipe(Path(recipe), model and fspath(model))
    if suffix != ".cube":
        require("hdrtv export", "torch", "torch", "onnx")
    module = tensorrt_module() if suffix == ".engine" else None
    with staged_file(destination, overwrite) as staged, closing(Job(settings)) as job:
        baked = job.bake(source.color, job.display_for(source.color))
        if suffix != ".cube":
            from hdrtv.deploy.onnx_file import whole_graph

            task = Task(job.model, source, hdr_video_format(source.width, source.height), baked)
            graph = whole_graph(task, settings.precision == "fp16")
            staged.write_bytes(_build(module, graph, device) if module else graph)
        elif job.model.sets_own_levels:
            raise SettingError(f"{job.model.name} has no colour map to write as a .cube")
        else:
            with staged.open("w", newline="\n") as file:
                write_cube(baked, file)


def _named(name: str, model: str | PathLike[str] | None) -> Settings:
    """A model by its name, or a file that is either a look or weights. A look keeps all its range."""
    if name.lower() in BUNDLED | ITU_MAPPINGS or Path(name).suffix.lower() in PYTORCH_SUFFIXES:
        return Settings(model=name)
    with suppress(InputError):
        read_checkpoint(Path(name))
        return Settings(model=name)
    peak = read_look(Path(name)).facts.get("peak_nits", 0)
    return Settings(model=fspath(model or Settings.model), look=name, peak=min(peak, 10_000) if peak > 1100 else 1000)


def _build(module: Any, graph: bytes, device: str | None) -> bytes:
    import torch

    from hdrtv.engines.tensorrt import Library

    anywhere = "rtx" in module.__name__ and device is None and not has_nvidia_driver()  # RTX builds with no GPU.
    with nullcontext() if anywhere else torch.cuda.device(torch_device(device, "tensorrt", "tensorrt")):
        return Library(module).build(graph, {})


def _read_recipe(path: Path, model: str | PathLike[str] | None) -> tuple[Settings, FrameFormat]:
    given = read_toml(path, keys=[*_LAYOUT, *_SETTINGS])
    layout = {key: given.pop(key, default) for key, (default, _, _) in _LAYOUT.items()}
    for key, (default, values, wanted) in _LAYOUT.items():
        if type(layout[key]) is not type(default) or layout[key] not in values:
            raise InputError(f"{path}: {key} must be {wanted}, not {layout[key]!r}")
    try:
        given = settings_from_table(given, {})
    except SettingError as error:
        raise InputError(f"{path}: {error}") from error
    if not (model or given.keys() & {"model", "look"}):
        raise SettingError(f"{path} names no model; pass --model")
    files: dict[str, Any] = {key: str(path.parent / given[key]) for key in ("model", "look") if key in given}
    if not Path(given.get("model", "")).suffix:
        files.pop("model", None)
    if model:
        files["model"] = model
    settings = Settings(**given | files)
    return settings, FrameFormat(
        layout["width"], layout["height"], layout["bits"], ColorSpec(), *_CHROMA[layout["chroma"]]
    )
