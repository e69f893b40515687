import json
import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import OpenEXR
import pytest
import torch

import hdrtv
from harness import ntire
from harness.pictures import nits, real_picture
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint
from hdrtv.models.kunet_fast import FastParts
from hdrtv.models.networks import thaw_network
from hdrtv.models.runtime import cpu_session
from hdrtv.training import pack
from hdrtv.training.recipe import read_recipe
from tests.conftest import ROOM_HDR, ROOM_SDR
from tests.tools import call_hdrtv
from tests.training.data import FONTS, exr_folders, hdrtv1k_folders, ntire_folders, pair, write

TINY_FAST = "crops = 12\nreuse = 1\nbatch_size = 4\ncrop_size = 32\n"
TINY_NETWORK = (
    "kunet_width = 8\ncrop_size = 32\ncrops = 64\nreuse = 99\nbatch_size = 3\nlearning_rate = 0.003\nhalve_every = 30"
)


@pytest.fixture
def data(tmp_path):
    return exr_folders(tmp_path / "data")


@pytest.fixture
def recipe(tmp_path):
    def write(text):
        (tmp_path / "recipe.toml").write_text(f'fonts = ["{FONTS}"]\n{text}')
        return tmp_path / "recipe.toml"

    return write


def test_training_learns_and_its_weights_convert(data, recipe, tmp_path):
    small = recipe(
        "version = 1\ncrops = 60\nbatch_size = 4\nthumbnail_size = [12, 16]\ncrop_size = 32\nlearning_rate = 0.01\n"
        'held_out = ["b"]\nmix = {pair = 1}'
    )
    run = call_hdrtv("train", data, tmp_path / "mine.npz", "--recipe", small, "--steps", 80)
    assert run.returncode == 0, run.stderr
    assert "step 80 of 80, held out: delta_e_itp" in run.stderr
    sdr, _, truth = pair()
    ours, direct = (
        np.abs(nits(hdrtv.Converter(model=model).convert(sdr)) / truth.clip(1e-6) - 1)[sdr.max(-1) > 230].mean()
        for model in (tmp_path / "mine.npz", "direct")
    )
    assert ours < 0.7 * direct


def test_a_stopped_run_goes_on_to_the_weights_of_an_unbroken_one(data, recipe, tmp_path):
    options = {"recipe": recipe(TINY_FAST + "steps = 5\nheld_out = []")}
    whole, path = hdrtv.train(data, tmp_path / "whole.npz", **options), tmp_path / "broken.npz"
    assert hdrtv.train(data, path, minutes=1e-9, **options).training["steps"] == 1
    with pytest.raises(hdrtv.OutputError, match=r"broken\.npz\.state is from a run with another recipe"):
        hdrtv.train(data, path, steps=6, **options)
    np.testing.assert_equal(hdrtv.train(data, path, **options).fast.tensors, whole.fast.tensors)
    assert not list(tmp_path.glob("*.state"))
    with pytest.raises(hdrtv.OutputError, match="already exists"):
        hdrtv.train(data, path, **options)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (BUNDLED["kunet-fast"], "regions"),
        (BUNDLED["kunet"], "kunet"),
    ],
)
@torch.no_grad()
def test_committed_tensors_fit_their_recipe_and_the_stored_graphs_compute_what_they_do(path, name):
    weights, recipe = read_checkpoint(path), read_recipe(name)
    fast = read_recipe("kunet-fast") if recipe.task == "kunet" else recipe
    model = FastParts(fast.map_width, fast.kunet_width).eval()
    model.load_state_dict({key: torch.tensor(value) for key, value in weights.fast.tensors.items()})
    rgb, planes = torch.rand(500, 3), torch.rand(1, 7, 64, 96)
    pairs = [
        (cpu_session(weights.fast.color_map_onnx).run(None, {"rgb": rgb.numpy()}), torch.stack(model.color_map(rgb))),
        (cpu_session(weights.fast.network_onnx).run(None, {"planes": planes.numpy()})[0], model.regions(planes)),
    ]
    if weights.network:
        coded = torch.tensor(real_picture()[:96, :128], dtype=torch.float32).permute(2, 0, 1)[None].contiguous()
        stored = cpu_session(weights.network.graph).run(None, {"sdr": coded.numpy()})[0]
        pairs.append((255 * stored, 255 * thaw_network(weights.network)(coded)))
    for stored, defined in pairs:
        np.testing.assert_allclose(stored, defined, atol=1e-3)
    # Each network is trained from scratch, by the whole of its recipe, on top of the same curves.
    assert weights.training["recipe"] == json.loads(json.dumps(asdict(recipe)))
    assert weights.training["steps"] == recipe.steps
    curves = weights.training["started_from"]
    assert "started_from" not in curves and curves["steps"] == read_recipe("kunet-fast").steps


def test_the_regions_task_learns_from_photographs_and_keeps_the_curves(data, recipe, tmp_path):
    for number in range(12):
        write(data / "Photos" / f"{number}.jpg", np.roll(pair()[0], 9 * number, 1))
    small = recipe(
        'task = "regions"\nkunet_width = 4\ncrop_size = 48\ncrops = 96\nlearning_rate = 0.02\nheld_out = ["b"]'
    )
    first, later = (hdrtv.train(data, tmp_path / f"{steps}.npz", recipe=small, steps=steps) for steps in (4, 300))
    assert later.training["held_out_scores"]["loss"] < 0.8 * first.training["held_out_scores"]["loss"]
    assert later.fast.color_map_onnx == first.fast.color_map_onnx
    bundled = read_checkpoint(BUNDLED["kunet-fast"]).fast
    np.testing.assert_equal(later.fast.without_network().tensors, bundled.without_network().tensors)
    assert hdrtv.Converter(model=tmp_path / "300.npz").convert(pair()[0]).max() > 0.6
    (data / "Photos" / "3.jpg").write_text("no picture")
    with pytest.raises(hdrtv.InputError, match=r"3\.jpg"):
        hdrtv.train(data, tmp_path / "w.npz", recipe=small, steps=60)


def test_kunet_stands_on_the_bundled_fast_model():
    np.testing.assert_equal(*(read_checkpoint(path).fast.tensors for path in BUNDLED.values()))


def test_a_restorer_learns_to_undo_damage(recipe, tmp_path):
    small = recipe(
        'task = "kunet"\nkunet_width = 4\ncrop_size = 32\ncrops = 96\nbatch_size = 8\nlearning_rate = 0.02\ncoded = 1'
    )
    scores = hdrtv.train(ROOM_HDR, tmp_path / "w.npz", recipe=small, steps=60).training["held_out_scores"]
    assert scores["delta_e_itp"] < 0.99 * scores["uncorrected_delta_e_itp"]


@pytest.mark.parametrize("sdr", [None, ROOM_SDR], ids=["HDR alone", "paired"])
def test_training_on_videos_goes_on_from_the_bundled_weights(recipe, tmp_path, sdr):
    small = recipe("crops = 3\nbatch_size = 3")
    found = hdrtv.train(ROOM_HDR, tmp_path / "w.npz", sdr=sdr, recipe=small, steps=1, start_from="kunet-fast")
    before = read_checkpoint(BUNDLED["kunet-fast"]).fast.tensors
    assert (
        0
        < max(
            np.abs(found.fast.tensors[name] - value).max()
            for name, value in before.items()
            if name.endswith(("weight", "bias"))
        )
        < 1e-4
    )
    assert ("clip" in found.training["recipe"]["mix"]) == (sdr is None)
    assert found.training["held_out_scores"]


def test_the_hdrtv1k_recipe_learns_and_its_weights_convert(recipe, tmp_path):
    data, weights = hdrtv1k_folders(tmp_path / "data"), tmp_path / "w.npz"
    trained = hdrtv.train(data, weights, recipe=recipe('task = "hdrtv1k"\n' + TINY_NETWORK), steps=80)
    hdrtv.convert(data / "test_set" / "test_sdr", tmp_path / "out", model=weights, gamut="bt2020", peak=10_000)
    psnr = hdrtv.audit(tmp_path / "out", data / "test_set" / "test_hdr").summary["psnr"]
    assert psnr > 20  # The best flat picture scores 15.
    assert trained.training["held_out_scores"]["psnr"] == pytest.approx(psnr, abs=5)


def test_the_ntire_recipe_learns_and_writes_linear_exr(recipe, tmp_path):
    data, weights = ntire_folders(tmp_path / "data"), tmp_path / "w.npz"
    hdrtv.train(data, weights, recipe=recipe('task = "ntire"\n' + TINY_NETWORK), steps=80)
    assert ntire.scores(data, str(weights))["psnr"] > 17  # The best flat picture scores 12.
    hdrtv.convert(data / "test" / "0000_medium.png", tmp_path / "out.exr", model=weights, gamut="bt2020", peak=10_000)
    linear = OpenEXR.File(str(tmp_path / "out.exr")).channels()["RGB"].pixels.astype(float)
    truth = next(each for each in ntire.find_sources(data) if each.for_testing).shot.hdr()
    assert truth.max() == pytest.approx(1.5, abs=0.02)
    assert np.median(linear[..., 1]) == pytest.approx(np.median(truth[..., 1] ** 2.24), rel=0.3)


def test_a_pack_trains_in_short_runs_with_only_pytorch_and_numpy(data, recipe, tmp_path, monkeypatch):
    small = recipe(
        'task = "kunet"\nkunet_width = 4\ncrop_size = 48\ncrops = 48\nbatch_size = 16\nsteps = 3\nheld_out = ["b"]'
    )
    limit = BUNDLED["kunet-fast"].stat().st_size + 300_000
    monkeypatch.setattr(pack, "MAX_BYTES", limit)
    hdrtv.make_pack(data, tmp_path / "small.pack", recipe=small)
    assert (tmp_path / "small.pack").stat().st_size < limit
    assert 4 < len(pack.read_pack(tmp_path / "small.pack")[2]["sdr"]) < 48
    blocked = ["av", "numba", "onnx", "onnxruntime", "OpenEXR", "PIL", "PyOpenColorIO", "typer", "rich", "scipy"]
    blocked += ["pydantic"]
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({blocked})); runpy.run_module('hdrtv.training')"
    command = [sys.executable, "-c", code, tmp_path / "small.pack", tmp_path / "w.npz"]
    assert "stopped at step 1 of 3" in subprocess.check_output([*command, "--minutes", "1e-9"], text=True)
    assert not read_checkpoint(tmp_path / "w.npz").network.graph  # So it is made as the weights are loaded.
    assert hdrtv.convert(data / "pairs" / "b.png", tmp_path / "b.png", model=tmp_path / "w.npz").frames == 1
    assert hdrtv.train(tmp_path / "small.pack", tmp_path / "w.npz").network.graph


def test_torchrun_trains_one_model_on_several_processes(data, recipe, tmp_path):
    small = recipe(TINY_FAST + "steps = 2\nheld_out = []")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    torchrun += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", "-m", "hdrtv", "train"]
    run = subprocess.run(
        [*torchrun, data, tmp_path / "two.npz", "--recipe", small, "--device", "cpu"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert run.stdout.count("trained for 2 steps") == 1, run.stderr
    two, one = read_checkpoint(tmp_path / "two.npz"), hdrtv.train(data, tmp_path / "one.npz", recipe=small)
    name = "color_map.layers.4.weight"
    assert 0 < np.abs(two.fast.tensors[name] - one.fast.tensors[name]).max() < 1e-3  # It saw twice the crops.


def test_bad_data_is_named(data, recipe, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(hdrtv.InputError, match="empty has no HDR pictures"):
        hdrtv.train(tmp_path / "empty", tmp_path / "w.npz")
    with pytest.raises(hdrtv.InputError, match=r"room_sdr\.mp4 is SDR"):
        hdrtv.train(ROOM_SDR, tmp_path / "w.npz")
    with pytest.raises(hdrtv.InputError, match=r"nothing that this recipe can train on; see its task \(ntire\)"):
        hdrtv.train(data, tmp_path / "w.npz", recipe="ntire")
    (data / "scene" / "c.exr").write_text("no picture")
    with pytest.raises(hdrtv.InputError, match=r"c\.exr"):
        hdrtv.train(data, tmp_path / "w.npz", recipe=recipe(TINY_FAST + "mix = {aces1 = 1}"))
    (data / "pairs" / "a.png").unlink()
    with pytest.raises(hdrtv.InputError, match=r"a\.png"):
        hdrtv.train(data, tmp_path / "w.npz")
