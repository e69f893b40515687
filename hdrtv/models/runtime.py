"""ONNX Runtime on the CPU. Import it only through here, so that its telemetry is off before it loads."""

import os

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as onnxruntime

onnxruntime.disable_telemetry_events()


def cpu_session(graph: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """Open a graph on the CPU. With one thread it computes in the calling thread, and several may call it at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The encoder needs the idle cores.
    options.enable_mem_pattern = False  # It would keep one block for each size of input, and these change.
    options.log_severity_level = 4  # Failures arrive as exceptions.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class SmallNetwork:
    """A stored graph that takes one picture at a time. It must take planes of the shape `given` to the shape `made`."""

    def __init__(self, graph: bytes, given: tuple[int, ...], made: tuple[int, ...]) -> None:
        self.graph = graph
        self._session = cpu_session(graph)
        self._input = self._session.get_inputs()[0].name
        trial = self(np.ones(given, np.float32))
        if trial.shape != made or not np.isfinite(trial).all():
            raise ArithmeticError("the network gives no usable numbers")

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: planes[None]})[0][0]
