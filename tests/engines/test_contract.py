"""One suite for every engine. The reference is the graphs in plain FP32 PyTorch on the CPU, untiled."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

import hdrtv
from harness.engine_tasks import EVERYTHING, LAYOUTS, frames, make_task, model_named, outcome_of, run, titled_frames
from hdrtv.analysis.measures import Measures
from hdrtv.analysis.sizes import sketch_size
from hdrtv.color.spec import ColorSpec, Matrix
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.engines.availability import tensorrt_module
from hdrtv.engines.base import Memory
from hdrtv.engines.full_size import TiledNetwork
from hdrtv.engines.graph_engine import GraphEngine
from hdrtv.engines.onnx import OnnxRuntime
from hdrtv.engines.pytorch import TorchRuntime, inductor
from hdrtv.engines.select import open_engine
from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.engines.verify import code_errors, with_subtitle
from hdrtv.errors import EngineError
from hdrtv.frames import FrameFormat
from hdrtv.kinds.paper_graph import PaperNetwork
from hdrtv.kinds.restorer import StoredRestorer
from hdrtv.models import kunet
from tests.conftest import RELEASED
from tests.engines.runtimes import skip_unless_runnable, traced_only

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)


def tensorrt_runtime():
    from hdrtv.engines.tensorrt import EngineCache, Library, TensorRtRuntime

    return TensorRtRuntime(Library(tensorrt_module()), GPU, True, EngineCache())


RUNTIMES = {
    # FP16 affects only full-size networks, which the cpu engine runs in ONNX Runtime in FP32.
    "onnx": lambda: OnnxRuntime(half=True),
    # Traced whole, as on a GPU, but not compiled, which takes long.
    "torch traced": lambda: TorchRuntime(CPU, compiler=traced_only),
    "gpu torch eager": lambda: TorchRuntime(GPU, half=True),
    "gpu torch compiled": lambda: TorchRuntime(GPU, half=True, compiler=inductor),
    "gpu tensorrt": tensorrt_runtime,
}


@pytest.fixture(params=["cpu", *RUNTIMES])
def make_engine(request):
    skip_unless_runnable(request.param, request)

    def make(task, **options):
        if request.param == "cpu" and not options:
            return closing(open_engine("cpu", None, False, task, pytest.fail))
        return closing(GraphEngine(task, RUNTIMES.get(request.param, OnnxRuntime)(), **options))

    return make


def assert_matches_reference(engine, task, batch, codes=2, share=0.999, peak=1000.0):
    (found, light), (expected, expected_light) = (
        run(each, batch, peak) for each in (engine, GraphEngine(task, TorchRuntime(CPU)))
    )
    assert np.ptp(expected.frames[0].planes[0]) > 2**task.output.bits / 10  # A flat picture would prove nothing.
    assert (code_errors(found, expected) <= codes).mean() >= share
    np.testing.assert_allclose(light, expected_light, rtol=0.02)


@pytest.mark.parametrize(
    ("model", "layout"),
    [
        *(("kunet-fast", layout) for layout in LAYOUTS),
        ("bt2446a", "8-bit 4:2:0"),
        ("kunet", "10-bit 4:2:2"),
        ("video", "16-bit RGB"),
    ],
)
def test_matches_the_reference(make_engine, model, layout):
    task = make_task(model, LAYOUTS[layout])
    with make_engine(task) as engine:
        assert_matches_reference(engine, task, frames(task.source, 2))


@pytest.mark.parametrize("model", ["kunet-fast", str(RELEASED / "weights.npz")], ids=["default", "format 2"])
def test_graphics_super_whites_and_grain_match_the_reference(make_engine, model):
    task = make_task(model, FrameFormat(320, 180, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
    with make_engine(task) as engine:
        assert_matches_reference(engine, task, titled_frames(task.source, 4), codes=1)


def test_a_frame_with_the_cells_of_full_hd_matches_the_reference():
    task = make_task("kunet-fast", FrameFormat(1502, 846, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
    assert sketch_size(task.source).factor == 2
    with closing(open_engine("cpu", None, False, task, pytest.fail)) as engine:
        assert_matches_reference(engine, task, titled_frames(task.source, 1), codes=1)


def test_tiles_leave_no_seam(make_engine):
    task = make_task("narrow", replace(LAYOUTS["16-bit RGB"], width=482, height=390))
    with make_engine(task, max_tile_pixels=1) as engine:
        assert len(engine.tiles.tiles) >= 4
        assert_matches_reference(engine, task, frames(task.source, 1), share=1)


def test_the_restorers_tiles_leave_no_seam_on_the_cpu():
    source = replace(LAYOUTS["8-bit 4:2:0"], width=522, height=390)
    given = frames(source, 1).frames[0].planes, source, hdrtv.Converter(model="kunet").table_for(source.color)
    tiled, whole = (TiledNetwork(model_named("kunet"), source, 1, pixels) for pixels in (1, 10**6))
    assert len(tiled.tiles.tiles) > len(whole.tiles.tiles)
    np.testing.assert_allclose(tiled.made(*given).values, whole.made(*given).values, atol=1e-5)


def test_results_do_not_depend_on_batches_and_outlive_them(make_engine):
    """Catches buffers that are reused, or read, before a stream is done with them."""
    task = make_task("kunet-fast", LAYOUTS["8-bit 4:2:0"])
    batch = frames(task.source, 11)
    with make_engine(task) as engine:
        whole, _ = run(engine, batch)
        memory = Memory()
        singles = [run(engine, replace(batch, frames=(each,)), memory=memory)[0].frames[0] for each in batch.frames]
        assert code_errors(whole, replace(whole, frames=tuple(singles))).max() <= 1
        assert_matches_reference(engine, task, batch)


def test_one_engine_serves_other_tags_and_a_table_for_each_frame(make_engine):
    first = make_task("kunet-fast", LAYOUTS["8-bit 4:2:0"])
    second = make_task("kunet-fast", replace(first.source, color=ColorSpec(matrix=Matrix.BT601, full_range=True)))
    batch, peaks = frames(second.source, 3), (600.0, 2000.0, 600.0)
    with make_engine(first) as engine:
        run(engine, frames(first.source, 1))
        assert_matches_reference(engine, second, batch, peak=600.0)
        assert run(engine, batch, peaks)[1] == [run(engine, batch, peak)[1][index] for index, peak in enumerate(peaks)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_statistics_match_the_reference(make_engine, layout):
    task = make_task("kunet-fast", LAYOUTS[layout], **EVERYTHING)
    batch = titled_frames(task.source, 2)
    black = rgb_to_codes(task.source.color, task.source.bits)[:, 3]
    for frame in batch.frames:
        for plane, code in zip(frame.planes, black, strict=True):
            plane[: len(plane) // 8] = plane[:, -plane.shape[1] // 10 :] = code
    with make_engine(task) as engine:
        found, expected = (outcome_of(each, batch).measures for each in (engine, GraphEngine(task, TorchRuntime(CPU))))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.bars == theirs.bars == (task.source.height // 8, 0, 0, -(-task.source.width // 10))
        np.testing.assert_array_equal(ours.outline, theirs.outline)
        np.testing.assert_array_equal(ours.source_grid, theirs.source_grid)
        np.testing.assert_allclose(ours.output_grid, theirs.output_grid, atol=2 ** (task.output.bits - 9))
        np.testing.assert_allclose(ours.spread, theirs.spread, atol=2 / 876)
        np.testing.assert_allclose(ours.regions, theirs.regions, atol=0.002)
        assert (ours.graphics_share, ours.held_back) == pytest.approx(
            (theirs.graphics_share, theirs.held_back), abs=1e-3
        )
    assert found[0].checksum() != found[1].checksum()


def test_only_the_statistics_that_a_job_needs_are_made(make_engine):
    task = make_task("direct", LAYOUTS["8-bit 4:2:0"])
    with make_engine(task) as engine:
        [measures] = outcome_of(engine, frames(task.source, 1)).measures
    assert measures == Measures(measures.light, (0, 0, 0, 0)) and measures.light.peak_nits > 200


def test_the_quantiles_of_a_sample_of_a_large_frame_are_near_those_of_all_its_pixels():
    task = make_task("direct", FrameFormat(1920, 1080, 8, ColorSpec(), (2, 2), (0.0, 0.5)), spread=True)
    batch = titled_frames(task.source, 1)
    batch.frames[0].planes[0][:, 100] = 254  # A line one pixel wide, which a square lattice would miss.
    engines = open_engine("cpu", None, False, task, pytest.fail), GraphEngine(task, TorchRuntime(CPU))
    exact, sampled = (outcome_of(engine, batch).measures[0].spread for engine in engines)
    np.testing.assert_allclose(sampled, exact, atol=2 / 876)


def overflowing_task(monkeypatch, layer):
    monkeypatch.setattr(kunet, "relu", lambda x: torch.where(x > 0, x, 0))  # As on some GPUs, NaN becomes 0.
    task, network = make_task("narrow", LAYOUTS["16-bit RGB"]), model_named.__wrapped__("narrow").network.network
    for index in (1, 3):
        network.kunet.connections[0].tone[index].forward = kunet.relu
    network.kunet.get_submodule(layer).bias.data[:] = torch.inf
    return task._replace(model=replace(task.model, network=PaperNetwork(network)))


def test_an_overflow_is_an_error_even_if_relu_hides_it(make_engine, monkeypatch):
    task = overflowing_task(monkeypatch, "trunks.1.layers.0")
    assert task.model.network.network(torch.rand(1, 3, 16, 16)).isfinite().all()  # So the picture alone would not tell.
    with make_engine(task) as engine, pytest.raises(EngineError, match="overflowed"):
        run(engine, frames(task.source, 1))


def test_an_overflow_in_any_layer_is_found(monkeypatch):
    layers = [
        name for name, layer in model_named("narrow").network.network.kunet.named_modules() if hasattr(layer, "bias")
    ]
    for layer in (name for name in layers if not name.startswith("branches")):
        task = overflowing_task(monkeypatch, layer)
        with pytest.raises(EngineError, match="overflowed"):
            run(GraphEngine(task, TorchRuntime(CPU)), frames(task.source, 1))


def with_overflow(restorer, layers):
    """A model for each of the stored graph's convolutions in `layers`, whose weights are then infinite."""
    graph = onnx.load_from_string(restorer.stored_graph)
    tensors = {tensor.name: tensor for tensor in graph.graph.initializer}
    for node in [node for node in graph.graph.node if node.op_type == "Conv"][layers]:
        weight = tensors[node.input[1]]
        sound, weight.raw_data = weight.raw_data, np.full(weight.dims, np.inf, np.float32).tobytes()
        yield StoredRestorer(graph.SerializeToString(), 1)
        weight.raw_data = sound


def test_an_overflow_in_any_layer_of_the_restorer_shows_before_it_can_be_hidden():
    for restorer in with_overflow(model_named("kunet").network, slice(None)):
        StoredGraph(restorer.stored_graph)(torch.rand(1, 3, 16, 16), sums := [])
        assert not torch.stack(sums).isfinite().all()


def test_an_overflow_of_the_restorer_is_an_error(make_engine):
    task = make_task("kunet", LAYOUTS["16-bit RGB"])
    [restorer] = with_overflow(task.model.network, slice(1))
    task = task._replace(model=replace(task.model, network=restorer))
    with make_engine(task) as engine, pytest.raises(EngineError, match="overflowed"):
        run(engine, frames(task.source, 1))


def test_every_engine_runs_the_graph_stored_with_the_weights(make_engine, monkeypatch):
    task = make_task("kunet-fast", replace(LAYOUTS["8-bit 4:2:0"], width=184))  # No other test has traced this size.
    monkeypatch.setattr("hdrtv.models.regions.RegionNetwork.forward", None)  # The source drifts from the weights.
    with make_engine(task) as engine:
        assert outcome_of(engine, with_subtitle(frames(task.source, 1))).measures[0].graphics_share > 0.05


@pytest.mark.parametrize("model", ["kunet-fast", "kunet", "direct", "image"])
def test_the_exported_graphs_match_pytorch_within_one_code(model):
    task = make_task(model, LAYOUTS["8-bit 4:2:0"])
    assert_matches_reference(GraphEngine(task, OnnxRuntime()), task, frames(task.source, 1), codes=1, share=1)


@pytest.mark.parametrize("name", ["gpu torch", "gpu tensorrt"])
@pytest.mark.parametrize(("model", "size"), [("kunet-fast", (3840, 2160)), ("narrow", (1920, 1080))])
def test_a_gpu_engine_opens_as_users_get_it(request, name, model, size):
    skip_unless_runnable(name, request)
    task = make_task(model, FrameFormat(*size, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
    with closing(open_engine(name.split()[1], None, True, task, pytest.fail)) as engine:
        assert_matches_reference(engine, task, frames(task.source, 3))
