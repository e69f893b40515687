"""The weights file: a NumPy .npz archive, which loads without PyTorch and without running any code."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hdrtv.files.archive import reading_archive, to_member, write_archive

FORMAT = "hdrtv-weights"
FORMAT_VERSION = 5
MAX_UNPACKED_BYTES = 256 << 20
MAX_THUMBNAIL_SIDE = 512
MAX_WIDTH = 256
NETWORK_TASKS = ("kunet", "hdrtv1k", "ntire")

BUNDLED = {name: Path(__file__).parent / "weights" / f"{name}.npz" for name in ("kunet-fast", "kunet")}


@dataclass(frozen=True)
class Parts:
    """The switches of the paper's ablation (table 3). A plain skip stands in for both of KIC's parts."""

    x: bool = True
    y: bool = True
    plain_skip: bool = False
    kic_dm: bool = True
    kic_f: bool = True


@dataclass(frozen=True)
class FastWeights:
    """The tensors of a `kunet-fast`, and the ONNX graphs exported from them. A `kunet_width` of 0 has no network.

    In format 2 the network read a thumbnail of `thumbnail_size`, as height and width, and gave gain maps.
    In formats 3 and 4 it marked the strokes of graphics.
    """

    map_width: int
    kunet_width: int
    tensors: dict[str, np.ndarray]
    color_map_onnx: bytes
    network_onnx: bytes
    thumbnail_size: tuple[int, int] | None = None

    @property
    def has_region_network(self) -> bool:
        return "regions.last.weight" in self.tensors

    def without_network(self) -> "FastWeights":
        curves = {name: tensor for name, tensor in self.tensors.items() if name.startswith("color_map.")}
        return FastWeights(self.map_width, 0, curves, self.color_map_onnx, b"")


@dataclass(frozen=True)
class NetworkWeights:
    """A KUNet that reads the whole frame, without its training branches. Only a `Restorer` has an ONNX graph."""

    task: str
    width: int
    parts: Parts
    tensors: dict[str, np.ndarray]
    graph: bytes = b""

    @property
    def is_guided(self) -> bool:
        """Whether the network is a `Restorer`. Before format 4, `kunet` had the paper's network."""
        return "surroundings.weight" in self.tensors


@dataclass(frozen=True)
class Checkpoint:
    """The content of a weights file. `kunet` has both parts, and the paper's own models have only a network."""

    fast: FastWeights | None
    network: NetworkWeights | None
    training: dict[str, Any]  # The recipe and the held-out scores, for the record.

    @property
    def has_paper_restorer(self) -> bool:
        return bool(self.fast and self.network and not self.network.is_guided)

    def write(self, file: BinaryIO) -> None:
        fast = self.fast
        network = self.network
        description: dict[str, object] = {
            "architecture": network.task if network else "kunet-fast",
            "training": self.training,
        }
        arrays: dict[str, np.ndarray] = {}
        if fast:
            description |= {name: getattr(fast, name) for name in ("map_width", "kunet_width", "thumbnail_size")}
            arrays |= {name: to_member(getattr(fast, name)) for name in ("color_map_onnx", "network_onnx")}
            arrays |= {f"tensor/{name}": value for name, value in fast.tensors.items()}
        if network:
            description |= {"network_width": network.width, "parts": asdict(network.parts)}
            arrays |= {f"network/{name}": value for name, value in network.tensors.items()}
            arrays |= {"restorer_onnx": to_member(network.graph)} if network.graph else {}
        write_archive(file, FORMAT, FORMAT_VERSION, description, arrays)


def read_checkpoint(path: Path) -> Checkpoint:
    with reading_archive(path, "a weights file from hdrtv train", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES) as found:
        return from_archive(*found)


def from_archive(description: dict[str, Any], archive: Mapping[str, np.ndarray]) -> Checkpoint:
    def tensors(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}

    architecture = description["architecture"]
    fast = None
    network = None
    if architecture in ("kunet-fast", "kunet"):
        size = description["thumbnail_size"]
        widths = (description["map_width"], description["kunet_width"])
        if max(widths) > MAX_WIDTH or (
            size and not (len(size) == 2 and 0 < min(size) <= max(size) <= MAX_THUMBNAIL_SIDE)
        ):
            raise ValueError(description)
        graphs = archive["color_map_onnx"], archive["network_onnx" if description["version"] > 2 else "fields_onnx"]
        fast = FastWeights(*widths, tensors("tensor/"), graphs[0].tobytes(), graphs[1].tobytes(), size and tuple(size))
    if architecture != "kunet-fast":
        if architecture not in NETWORK_TASKS or not 0 < description["network_width"] <= MAX_WIDTH:
            raise ValueError(description)
        graph = archive["restorer_onnx"].tobytes() if "restorer_onnx" in archive else b""
        network = NetworkWeights(
            architecture, description["network_width"], Parts(**description["parts"]), tensors("network/"), graph
        )
    return Checkpoint(fast, network, description["training"])
