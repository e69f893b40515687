from dataclasses import replace

import pytest

from harness.engine_tasks import LAYOUTS, frames, make_task, run
from hdrtv import EngineError
from hdrtv.engines import select
from hdrtv.engines.availability import has_nvidia_driver
from hdrtv.engines.onnx import OnnxRuntime


class FaultyRuntime(OnnxRuntime):
    """Spoils the result of one graph."""

    def __init__(self, name, spoil):
        super().__init__()
        self.spoiled, self.spoil = name, spoil

    def load(self, graph):
        run = super().load(graph)
        return (lambda *inputs: self.spoil(*run(*inputs))) if graph.name == self.spoiled else run


def one_bad_pixel(frame, *rest):
    frame[1001] ^= 1  # The high byte of one sample.
    return frame, *rest


@pytest.mark.parametrize(
    ("model", "graph", "spoil"),
    [
        ("kunet-fast", "analyse", lambda maps, memory, found: [maps.flip(-1), memory, found]),
        ("kunet-fast", "analyse", lambda maps, memory, found: [maps, memory, found.flip(-1)]),
        ("kunet-fast", "apply", lambda frame, *rest: [frame.roll(2), *rest]),
        ("direct", "apply", one_bad_pixel),
        ("direct", "apply", lambda frame, light, measured: [frame, light, measured * 1.1]),
        ("narrow", "network", lambda hdr, checksum: [hdr + 0.004, checksum]),
    ],
)
def test_a_wrong_engine_is_never_handed_out(model, graph, spoil):
    task = make_task(model, LAYOUTS["8-bit 4:2:0"])
    select.verified(OnnxRuntime(), task).close()
    with pytest.raises(EngineError, match="failed its test against the reference"):
        select.verified(FaultyRuntime(graph, spoil), task)


@pytest.mark.skipif(has_nvidia_driver(), reason="needs a machine with no GPU")
class TestWithNoGpu:
    task = make_task("direct", LAYOUTS["8-bit 4:2:0"])

    def test_auto_takes_the_cpu_without_a_word(self):
        assert select.open_engine("auto", None, True, self.task, pytest.fail).kind == "cpu"

    def test_auto_says_why_it_passed_over_a_gpu(self, monkeypatch):
        monkeypatch.setattr(select, "has_nvidia_driver", lambda: True)
        notices = []
        assert select.open_engine("auto", None, True, self.task, notices.append).kind == "cpu"
        assert ["tensorrt engine" in notices[0], "torch engine" in notices[1]] == [True, True]

    @pytest.mark.parametrize(("name", "device"), [("tensorrt", None), ("torch", None), ("auto", "cuda:1")])
    def test_what_is_asked_for_by_name_fails_with_the_way_out(self, name, device):
        with pytest.raises(EngineError, match=r"needs .* pip install '\.\["):
            select.open_engine(name, device, True, self.task, lambda notice: None)


def test_an_engine_refuses_frames_of_another_size():
    task = make_task("direct", LAYOUTS["8-bit 4:2:0"])
    for name in ("cpu", "torch"):
        with pytest.raises(ValueError, match="was given"):
            run(
                select.open_engine(name, "cpu", False, task, pytest.fail),
                frames(replace(task.source, width=200), 1),
            )
