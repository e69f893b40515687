import ast
import subprocess
import sys
from importlib import import_module

from tests.conftest import ROOT

LEVELS = [
    ["errors", "notices", "process", "text", "threads"],
    ["color", "files", "schema"],
    ["frames", "models", "options"],
    ["compiled", "looks"],
    ["analysis"],
    ["engines", "media", "metrics", "shots.finding"],
    ["kinds", "reports", "tally"],
    ["converter", "qc", "shots.trims"],
    ["shots.listing"],
    ["conversion", "derender", "training"],
    ["batch", "comparing", "looks.making", "shots"],
    ["deploy", "looks.__main__", "review"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names}


def layer_of(parts):
    """A package, or a part of one that has a level of its own."""
    return ".".join(parts[:2]) if ".".join(parts[:2]) in LEVEL else parts[0]


def imports(folder="hdrtv"):
    """(our layer, the module that it imports) for every import in the source."""
    for path in (ROOT / folder).rglob("*.py"):
        layer = layer_of(path.relative_to(ROOT / folder).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((layer, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield layer, node.module


def test_imports_point_one_way():
    ours = {(layer, layer_of(module.split(".")[1:])) for layer, module in imports() if module.startswith("hdrtv.")}
    crossing = {(package, other) for package, other in ours if other != package and not package.startswith("__")}
    assert len(crossing) > 10
    assert {(package, other) for package, other in crossing if LEVEL[other] >= LEVEL[package]} == set()


def test_the_tests_and_the_benchmarks_do_not_import_each_other():
    for folder, others in (("tests", {"benchmarks"}), ("benchmarks", {"tests"}), ("harness", {"tests", "benchmarks"})):
        assert not {module.split(".")[0] for _, module in imports(folder)} & others


def test_only_media_imports_pyav():
    assert {package for package, module in imports() if module.split(".")[0] == "av"} == {"media"}


def test_the_command_line_loads_nothing_heavy():
    code = "import sys, hdrtv.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "av", "numba", "onnxruntime", "torch", "pydantic"} & set(loaded)


def test_every_benchmark_can_be_imported():
    modules = [import_module(f"benchmarks.{path.stem}") for path in (ROOT / "benchmarks").glob("*.py")]
    assert len(modules) > 5
