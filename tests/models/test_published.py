import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import hdrtv
from harness.pictures import CODE, direct_pq
from harness.seeded import lively_state
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.kinds.catalog import load_model
from hdrtv.models.published import kunet_from_published
from tests.tools import call_hdrtv

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


def converted(folder, **options):
    cv2.imwrite(str(folder / "in.png"), RGB[..., ::-1])
    result = hdrtv.convert(folder / "in.png", folder / "out.png", model=folder / "w.pth", overwrite=True, **options)
    return cv2.imread(str(folder / "out.png"), cv2.IMREAD_UNCHANGED)[..., ::-1] / 65535, result


@pytest.mark.parametrize(("variant", "prefix", "zipped"), [("image", "", False), ("video", "module.", True)])
@torch.no_grad()
def test_a_pth_file_runs_as_published_within_the_display(tmp_path, variant, prefix, zipped):
    state = lively_state(variant)
    state["conv_last.weight"] /= 2
    torch.save(
        {prefix + key: value for key, value in state.items()}, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped
    )
    raw = (
        kunet_from_published(state)(torch.tensor(RGB / 255).float().permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    )
    expected = MasteringDisplay(Primaries.P3_D65, 400).limit(pq_to_nits(raw.astype(float)))
    assert 0.02 < (np.abs(nits_to_pq(expected) - raw).max(-1) > CODE).mean() < 0.98  # Some are limited, and some not.
    pq, result = converted(tmp_path, peak=400, white=100)
    np.testing.assert_allclose(pq_to_nits(pq), expected, rtol=2e-3, atol=2e-3)
    assert any("ignores --white" in notice for notice in result.notices)


def test_a_strength_of_zero_is_the_direct_mapping(tmp_path):
    torch.save(lively_state("image", width=8), tmp_path / "w.pth")
    assert np.abs(converted(tmp_path, strength=0)[0] - direct_pq(RGB / 255)).max() < CODE


def test_a_cpu_says_first_how_long_it_will_take(tmp_path):
    torch.save(lively_state("image", width=8), tmp_path / "w.pth")
    cv2.imwrite(str(tmp_path / "in.png"), RGB)
    run = call_hdrtv("convert", tmp_path / "in.png", tmp_path / "out.mkv", "--model", tmp_path / "w.pth")
    assert run.returncode == 0
    assert "s a frame on this CPU, so about 0:00:0" in run.stderr.splitlines()[0]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("save", [torch.save, lambda thing, path: path.write_bytes(pickle.dumps(thing))])
def test_pickled_code_does_not_run(tmp_path, save):
    save({"conv_first.weight": Touches(tmp_path / "ran")}, tmp_path / "w.pth")
    with pytest.raises(hdrtv.InputError, match=r"w\.pth is not a PyTorch file of plain weights"):
        load_model(str(tmp_path / "w.pth"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: {"fc.weight": torch.zeros(2)},
        lambda state: list(state.values()),
        lambda state: dict(list(state.items())[1:]),
        lambda state: state | {"conv_last.bias": torch.zeros(4)},
        lambda state: state | {"conv_last.bias": torch.full((3,), torch.nan)},
    ],
    ids=["another network", "a list", "a missing layer", "a wrong shape", "NaN"],
)
def test_other_weights_are_refused(tmp_path, spoil):
    torch.save(spoil(lively_state("image", width=8)), tmp_path / "w.pth")
    with pytest.raises(hdrtv.InputError, match=r"w\.pth"):
        load_model(str(tmp_path / "w.pth"))
