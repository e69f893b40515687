import ast
import subprocess
import sys

from tests.conftest import ROOT

LEVELS = [
    ["errors", "notices", "process", "text", "threads"],
    ["color", "files", "schema"],
    ["frames", "models", "options"],
    ["compiled"],
    ["analysis"],
    ["engines", "media", "quality"],
    ["kinds"],
    ["converter", "measure", "trims"],
    ["conversion", "derender", "training"],
    ["batch", "looks", "shots"],
    ["deploy", "review"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names}


def imports(folder="hdrtv"):
    """(our package, the module that it imports) for every import in the source."""
    for path in (ROOT / folder).rglob("*.py"):
        package = path.relative_to(ROOT / folder).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((package, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield package, node.module


def test_imports_point_one_way():
    ours = {(package, module.split(".")[1]) for package, module in imports() if module.startswith("hdrtv.")}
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
