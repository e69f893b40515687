"""The examples in the docstrings, the README and docs/python.md run as they are written."""

import doctest
import re
from importlib import import_module

import pytest

from tests.conftest import ROOT

WITH_EXAMPLES = [path for path in sorted((ROOT / "hdrtv").rglob("*.py")) if ">>> " in path.read_text("utf-8")]


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstrings(path):
    failed, tried = doctest.testmod(import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
    assert tried and not failed


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_pages(page, capsys):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, {})
    assert capsys.readouterr().out
