"""PyTorch runs a stored graph as ONNX Runtime does, or refuses it."""

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from hdrtv.engines.stored_graph import StoredGraph
from hdrtv.errors import EngineError
from hdrtv.models.runtime import cpu_session

RNG = np.random.default_rng(0)
GIVEN = RNG.random((1, 4, 10, 12), np.float32)
DOUBLING = [None, np.float32([1, 1, 2, 2])]


def weights(*shape):
    return [RNG.random(shape, np.float32)]


def graph_of(kind, constants, attributes):
    names = ["" if each is None else f"constant{index}" for index, each in enumerate(constants)]
    stored = [numpy_helper.from_array(each, name) for each, name in zip(constants, names, strict=True) if name]
    node = helper.make_node(kind, ["given", *names], ["made"], **attributes)
    given, made = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("given", "made"))
    graph = helper.make_graph([node], kind, given, made, stored)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


@pytest.mark.parametrize(
    ("kind", "constants", "attributes"),
    [
        ("Conv", weights(2, 4, 3, 3), {}),
        ("Conv", weights(4, 2, 3, 3), {"group": 2}),
        ("Conv", weights(2, 4, 3, 3), {"dilations": [2, 1], "pads": [2, 1, 2, 1]}),
        ("AveragePool", [], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        ("AveragePool", [], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
        ("ReduceSum", [np.int64([1])], {"keepdims": 0}),
        ("Resize", [None, np.float32([1, 1, 2, 3])], {"mode": "linear"}),
        ("Slice", list(np.int64([[1, 2], [9, 11], [-2, 3], [2, 1]])), {}),
    ],
)
def test_a_nodes_attributes_are_honoured(kind, constants, attributes):
    graph = graph_of(kind, constants, attributes)
    [wanted] = cpu_session(graph).run(None, {"given": GIVEN})
    found = StoredGraph(graph)(torch.from_numpy(GIVEN)).detach().numpy()
    np.testing.assert_allclose(found, wanted, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("kind", "constants", "attributes"),
    [
        ("Conv", weights(2, 4, 3, 3), {"pads": [0, 0, 1, 1]}),
        ("Conv", weights(2, 4, 3, 3), {"auto_pad": "SAME_UPPER"}),
        ("AveragePool", [], {"kernel_shape": [3, 3], "ceil_mode": 1}),
        ("Cast", [], {"to": TensorProto.INT32}),
        ("DepthToSpace", [], {"blocksize": 2}),
        ("Resize", DOUBLING, {"mode": "cubic"}),
        ("Resize", DOUBLING, {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
        ("Softplus", [], {}),
    ],
)
def test_a_node_that_would_give_another_picture_is_refused(kind, constants, attributes):
    with pytest.raises(EngineError, match=f"{kind}.* only --engine cpu can run"):
        StoredGraph(graph_of(kind, constants, attributes))
