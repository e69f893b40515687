"""The models that `--model` can name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.errors import EngineError, InputError, SettingError, install_hint
from hdrtv.models import itu
from hdrtv.models.checkpoint import Checkpoint, FastWeights, read_checkpoint
from hdrtv.models.highlights import NOMINAL_PEAK_NITS, THUMBNAIL_CHANNELS

BUNDLED = {name: Path(__file__).parent / "weights" / f"{name}.npz" for name in ("kunet-fast", "kunet")}
PYTORCH_SUFFIXES = (".pth", ".pt", ".ckpt")
ITU_MAPPINGS = {"direct": itu.direct, "bt2446a": itu.bt2446a}


@dataclass(frozen=True)
class FieldGraph:
    """The network that reads thumbnails, as stored and as a CPU session."""

    weights: FastWeights
    session: Any

    @property
    def thumbnail_size(self) -> tuple[int, int]:
        return self.weights.thumbnail_size

    def __call__(self, thumbnails: np.ndarray) -> np.ndarray:
        return self.session.run(["fields"], {"thumbnails": thumbnails})[0]


@dataclass(frozen=True)
class Model:
    """`color_map` takes R'G'B' (N, 3) to linear BT.2020 in nits, once with no lift and once with all of it.

    `network` is one of `hdrtv.models.networks`, and runs at full size. Beside `fields` it corrects the colour map's
    input. Without them it makes the whole picture, and the colour map is the direct mapping.
    """

    name: str
    color_map: Callable[[np.ndarray, ColorSpec], tuple[np.ndarray, np.ndarray]]
    fields: FieldGraph | None = None
    network: Any = None

    @property
    def sets_own_levels(self) -> bool:
        return self.network is not None and self.fields is None


def weights_path(name: str) -> Path | None:
    """The file behind a model's name, if it has one."""
    if name.lower() in ITU_MAPPINGS:
        return None
    if name.lower() not in BUNDLED and not Path(name).exists():
        raise SettingError(f"--model {name} is neither a weights file nor one of {', '.join(BUNDLED | ITU_MAPPINGS)}")
    return BUNDLED.get(name.lower(), Path(name))


def load_model(name: str) -> Model:
    """A model by its name, or by the path of a weights file."""
    known, path = name.lower(), weights_path(name)
    if path is None:
        return Model(known, lambda rgb, source: (ITU_MAPPINGS[known](rgb, source),) * 2)
    if path.suffix.lower() not in PYTORCH_SUFFIXES:
        return trained_model(known if known in BUNDLED else name, read_checkpoint(path))
    _require_torch(name)
    from hdrtv.models.networks import Paper
    from hdrtv.models.published import read_published

    return network_model(name, Paper(read_published(path)))


def network_model(name: str, network: Any) -> Model:
    return Model(name, load_model("direct").color_map, network=network)


def trained_model(name: str, checkpoint: Checkpoint) -> Model:
    network = None
    if checkpoint.network:
        _require_torch(name)
        from hdrtv.models.networks import thaw_network

        try:
            network = thaw_network(checkpoint.network)
        except (RuntimeError, TypeError) as error:
            raise InputError(f"{name} holds a network that does not run") from error
    if checkpoint.fast is None:
        return network_model(name, network)
    return replace(_fast_model(name, checkpoint.fast), network=network)


def _require_torch(name: str) -> None:
    if find_spec("torch") is None:
        raise EngineError(f"{name} needs PyTorch; {install_hint('torch')}")


def _fast_model(name: str, weights: FastWeights) -> Model:
    from hdrtv.models.runtime import cpu_session

    size = weights.thumbnail_size
    try:
        session = cpu_session(weights.color_map_onnx)
        fields = FieldGraph(weights, cpu_session(weights.fields_onnx)) if weights.kunet_width else None
        trial = fields(np.ones((1, THUMBNAIL_CHANNELS, *size), np.float32)) if fields else np.zeros((1, 2, *size))
        gains, _ = session.run(["gains", "reach"], {"rgb": np.ones((1, 3), np.float32)})
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise InputError(f"{name} holds a network that does not run") from error
    if trial.shape != (1, 2, *size) or not np.isfinite(trial.sum() + gains.sum()):
        raise InputError(f"{name} holds a network that gives no usable numbers")

    def color_map(rgb: np.ndarray, source: ColorSpec) -> tuple[np.ndarray, np.ndarray]:
        gains, reach = session.run(["gains", "reach"], {"rgb": rgb.astype(np.float32)})
        nits = gains * itu.direct(rgb, source)
        base = nits_to_pq(nits)
        headroom = reach * (nits_to_pq(np.array(NOMINAL_PEAK_NITS)) - base.max(-1, keepdims=True)).clip(0, None)
        return nits, pq_to_nits(base + headroom) if fields else nits

    return Model(name, color_map, fields)
