"""`hdrtv.export`: a conversion of one frame size, as ONNX or a TensorRT engine; or its colour map as a .cube."""

from contextlib import nullcontext, suppress
from os import fspath
from pathlib import Path
from types import ModuleType
from typing import Literal

from hdrtv.analysis.grading import Grading
from hdrtv.color.spec import ColorSpec
from hdrtv.converter import Converter
from hdrtv.engines.availability import has_nvidia_driver, require, tensorrt_module, torch_device
from hdrtv.engines.base import Task
from hdrtv.errors import InputError, SettingError
from hdrtv.files.inputs import spare_inputs
from hdrtv.files.staging import Name, as_text, staged_file
from hdrtv.files.tomlfile import naming, read_toml
from hdrtv.frames import FrameFormat, output_video_format
from hdrtv.kinds.catalog import ITU_MAPPINGS, PYTORCH_SUFFIXES, is_onnx
from hdrtv.looks.look import read_look
from hdrtv.looks.making.cube import write_cube
from hdrtv.looks.names import is_look_name, look_path
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint
from hdrtv.options import EngineOptions, PictureOptions
from hdrtv.schema import key

_CHROMA = {"4:2:0": ((2, 2), (0.0, 0.5)), "4:2:2": ((2, 1), (0.0, 0.0)), "4:4:4": ((1, 1), (0.0, 0.0))}


def _side_key(default: int) -> int:
    """Declare a recipe's key for a width or a height, in pixels."""
    return key(default, fits=lambda side: side in range(16, 8193, 2), wanted="an even number from 16 to 8192")


class ExportRecipe(PictureOptions):
    """The picture options, and the format of the frames that the exported graph will be given."""

    version: int = key(1, within=(1, 1), wanted="1")
    transfer: Literal["pq"] = "pq"
    precision: Literal["fp16", "fp32"] = "fp16"
    width: int = _side_key(1920)
    height: int = _side_key(1080)
    bits: int = key(8, within=(8, 16))
    chroma: Literal["4:2:0", "4:2:2", "4:4:4"] = "4:2:0"
    memory: bool = False


def export(
    recipe: Name, output: Name, *, model: Name | None = None, device: str | None = None, overwrite: bool = False
) -> None:
    """Write the conversion that a recipe describes to an .onnx, an .engine or a .cube file.

    `model` replaces the recipe's. In place of a recipe, a .cube can be given a look, a weights file or a model's name.
    """
    destination = Path(as_text(output))
    suffix = destination.suffix.lower()
    if suffix not in (".onnx", ".engine", ".cube"):
        raise SettingError(f"cannot export to {destination}: the output must end in .onnx, .engine or .cube")
    EngineOptions.checked({"engine": "tensorrt", "device": device})
    if suffix == ".cube" and Path(as_text(recipe)).suffix.lower() != ".toml":
        wanted = ExportRecipe.checked(_options_for_name(fspath(recipe), model))
    else:
        wanted = _read_recipe(Path(as_text(recipe)), model)
    if is_onnx(wanted.model):
        raise SettingError(f"{wanted.model} is ONNX already, and runs as it is; export takes hdrtv's weights or a .pth")
    spare_inputs([destination], [recipe, *wanted.files])
    source = FrameFormat(wanted.width, wanted.height, wanted.bits, ColorSpec(), *_CHROMA[wanted.chroma])
    if suffix != ".cube":
        require("hdrtv export", "torch", "torch")
    module = tensorrt_module() if suffix == ".engine" else None
    with staged_file(destination, overwrite) as staged, Converter(**wanted.part(PictureOptions)) as converter:
        if suffix != ".cube":
            from hdrtv.deploy.onnx_file import MemoryTensors, whole_graph

            output_format = output_video_format(source.width, source.height)
            task = Task(converter.model, source, output_format, needs=converter.needs_for([]))
            graded = converter.graded(Grading(), source.color, source.color.primaries)
            # TensorRT has no optional tensors, and a program must bind every one that an engine has.
            memory: MemoryTensors = "required" if wanted.memory else "none" if module else "optional"
            graph = whole_graph(task, graded, wanted.precision == "fp16", memory)
            staged.write_bytes(_build_engine(module, graph, device) if module else graph)
        elif converter.model.sets_own_levels:
            raise SettingError(f"{converter.model.name} has no colour map to write as a .cube")
        else:
            with staged.open("w", newline="\n") as file:
                # A look is written as it was fitted, with none of the model's lift for the colours that it never saw.
                write_cube(converter.table_for(source.color, graphics="off"), converter.model.look is None, file)


def _options_for_name(name: str, model: Name | None) -> dict[str, object]:
    """Give the options for a model's name, a weights file or a look. The peak is raised to hold a look's range."""
    if name.lower() in BUNDLED | ITU_MAPPINGS or Path(name).suffix.lower() in PYTORCH_SUFFIXES:
        return {"model": name}
    with suppress(InputError):
        read_checkpoint(Path(name))
        return {"model": name}
    peak = read_look(look_path(name) or Path(name)).facts.get("peak_nits", 0)
    return {"look": name, "peak": min(peak, 10_000) if peak > 1100 else 1000} | ({"model": model} if model else {})


def _build_engine(module: ModuleType, graph: bytes, device: str | None) -> bytes:
    import torch

    from hdrtv.engines.tensorrt import Library

    # TensorRT-RTX can build an engine on a machine that has no GPU.
    without_gpu = "rtx" in module.__name__ and device is None and not has_nvidia_driver()
    with nullcontext() if without_gpu else torch.cuda.device(torch_device(device, "tensorrt", "tensorrt")):
        return Library(module).build(graph, {})


def _read_recipe(path: Path, model: Name | None) -> ExportRecipe:
    table = read_toml(path)
    with naming(path):
        given = ExportRecipe.checked(table, str).given()
    if not (model or given.keys() & {"model", "look"}):
        raise SettingError(f"{path} names no model; pass --model")
    files = ["look", "model"] if Path(given.get("model", "")).suffix else ["look"]
    given |= {
        name: path.parent / given[name]
        for name in files
        if name in given and not (name == "look" and is_look_name(given[name], path.parent))
    }
    return ExportRecipe.checked(given | ({"model": model} if model else {}))
