import json
from dataclasses import replace

import numpy as np
import pytest

from hdrtv import InputError, SettingError
from hdrtv.kinds.catalog import load_model
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint

WEIGHTS = BUNDLED["kunet-fast"]


@pytest.mark.parametrize("content", [b"", b"text", WEIGHTS.read_bytes()[:5000]], ids=["empty", "text", "cut"])
def test_a_wrong_file_is_named(tmp_path, content):
    (tmp_path / "mine.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.npz is not a weights file"):
        load_model(str(tmp_path / "mine.npz"))


def test_a_broken_graph_is_named(tmp_path):
    with (tmp_path / "mine.npz").open("wb") as file:
        whole = read_checkpoint(WEIGHTS)
        replace(whole, fast=replace(whole.fast, network_onnx=b"no graph")).write(file)
    with pytest.raises(InputError, match=r"mine\.npz holds a network that does not run"):
        load_model(str(tmp_path / "mine.npz"))


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    description = json.dumps({"format": "hdrtv-weights", "version": 99}).encode()
    np.savez(tmp_path / "later.npz", description=np.frombuffer(description, np.uint8))
    with pytest.raises(InputError, match="version 99; upgrade"):
        load_model(str(tmp_path / "later.npz"))


def test_an_unknown_name_lists_the_models():
    with pytest.raises(SettingError, match="kunet-fast, kunet, direct, bt2446a"):
        load_model("best")
