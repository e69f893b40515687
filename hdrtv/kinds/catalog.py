"""The models that `--model` can name."""

import hashlib
import os
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from os import fspath
from pathlib import Path

import numpy as np

from hdrtv.color.channels import top_of
from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import display_light, nits_to_pq, pq_to_nits
from hdrtv.engines.model import Lift, Model, Network
from hdrtv.errors import EngineError, InputError, SettingError, install_hint
from hdrtv.files.staging import Name
from hdrtv.files.stamps import stamp
from hdrtv.kinds.restorer import StoredRestorer
from hdrtv.looks.down import BY_NAME, DownMapping, read_down_lut
from hdrtv.looks.look import Look, is_computed, read_look
from hdrtv.looks.luts import LutCoding
from hdrtv.looks.names import BUNDLED_LOOKS, look_path
from hdrtv.models import itu
from hdrtv.models.checkpoint import BUNDLED, Checkpoint, FastWeights, NetworkWeights, read_checkpoint
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.options import BROADCAST

PYTORCH_SUFFIXES = (".pth", ".pt", ".ckpt")
ITU_MAPPINGS = {"direct": itu.direct, "bt2446a": itu.bt2446a}


def weights_path(name: str) -> Path | None:
    """Return the weights file that a model's name stands for, or None for an ITU mapping."""
    if name.lower() in ITU_MAPPINGS:
        return None
    if name.lower() not in BUNDLED and not Path(name).exists():
        raise SettingError(f"--model {name} is neither a weights file nor one of {', '.join(BUNDLED | ITU_MAPPINGS)}")
    return BUNDLED.get(name.lower(), Path(name))


def is_onnx(model: Name) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def model_digest(name: Name, look: Name | None = None, down_lut: Name | None = None) -> str:
    """Identify a model's weights, its look and any down-LUT by their content, wherever their files are."""
    name = fspath(name)
    digests = list[str]()
    if (file_of_look := look_path(look)) and not (file_of_look.suffix or os.path.lexists(file_of_look)):
        raise InputError(f"--look {look} is neither a file nor one of {', '.join(BUNDLED_LOOKS)}")
    for path in (weights_path(name), file_of_look, *([Path(down_lut)] if down_lut else [])):
        if path and is_computed(path):
            digests.append(path.stem)
        elif path:
            digests.append(_file_digest(path.absolute(), stamp([path])))
        else:
            digests.append(hashlib.sha256(b"" if digests else name.lower().encode()).hexdigest()[:16])
    return "-".join(digests)


@lru_cache(64)
def _file_digest(path: Path, status: str) -> str:
    """Hash a file. `status` is part of the cache's key, so the file is read again only if it has changed."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def load_model(name: Name, look: Name | None = None, lut_coding: tuple[str | None, str | None] = (None, None)) -> Model:
    """Load a model by its name or path. `look` is a look's name or path, to use in place of the colour map."""
    return _load(fspath(name), look_path(look), LutCoding(*lut_coding), model_digest(name, look))


@lru_cache(16)
def _load(name: str, look: Path | None, coding: LutCoding, digest: str) -> Model:
    """Load a model once. The digest is part of the cache's key, so a file that has changed is read again."""
    model = _load_weights(name)
    return replace(with_look(model, read_look(look, coding)) if look else model, digest=digest)


def load_unexpanded(mapping: str | None, down_lut: Name | None, lut_coding: tuple[str | None, str | None]) -> Model:
    """Load the model for a picture that is not expanded. It makes SDR by `down_lut`, or by the mapping of that name."""
    lut = Path(down_lut) if down_lut else None
    return _unexpanded(mapping or BROADCAST, lut, LutCoding(*lut_coding), model_digest("direct", None, down_lut))


@lru_cache(16)
def _unexpanded(name: str, lut: Path | None, coding: LutCoding, digest: str) -> Model:
    mapping = read_down_lut(lut, coding) if lut else DownMapping(name, BY_NAME[name])
    return Model(
        "none",
        lambda rgb, source: (display_light(rgb, source),) * 2,
        digest=digest,
        expands=False,
        down_mapping=mapping,
    )


def check_controls(model: Model, has_controls: bool, protects: bool = False) -> None:
    """Raise SettingError if the model cannot take picture controls, or protect a rectangle, that were asked for."""
    if has_controls and model.sets_own_levels:
        raise SettingError(
            f"{model.name} makes the whole picture by itself, so midtones, highlights and saturation cannot change"
        )
    holds_everything = model.name == "direct" and not model.look
    can_hold = model.has_graphics_curve if model.look else bool(model.lift and model.lift.has_regions)
    if protects and not (holds_everything or can_hold):
        raise SettingError(f"{model.name} has no curve for graphics, so it cannot protect a rectangle")


def with_look(model: Model, look: Look) -> Model:
    """Return the model with a look as its colour map.

    A look has learned its own highlights, so the model lifts only the colours that the look never saw.
    """
    if model.sets_own_levels:
        raise SettingError(f"{model.name} makes the whole picture by itself, so it cannot take a --look")

    def color_map(rgb: np.ndarray, source: ColorSpec) -> tuple[np.ndarray, np.ndarray]:
        nits = look.nits_at(rgb, source)
        if look.trust.min() == 1:
            return nits, nits
        base, lifted = map(nits_to_pq, model.color_map(rgb.clip(0, 1), source))
        return nits, pq_to_nits(nits_to_pq(nits) + (1 - look.trust_at(rgb, source))[:, None] * (lifted - base))

    return replace(model, color_map=color_map, look=look, keeps_super_whites=True)


def _load_weights(name: str) -> Model:
    known = name.lower()
    path = weights_path(name)
    if path is None:
        return Model(
            known, lambda rgb, source: (ITU_MAPPINGS[known](rgb, source),) * 2, keeps_super_whites=known == "direct"
        )
    if is_onnx(path):
        from hdrtv.kinds.foreign import ForeignNetwork

        return network_model(name, ForeignNetwork(path))
    if path.suffix.lower() not in PYTORCH_SUFFIXES:
        return trained_model(known if known in BUNDLED else name, read_checkpoint(path))
    _require_torch(name)
    from hdrtv.kinds.paper_graph import PaperNetwork
    from hdrtv.models.networks import Paper
    from hdrtv.models.published import read_published

    return network_model(name, PaperNetwork(Paper(read_published(path))))


def network_model(name: str, network: Network | None) -> Model:
    return Model(name, load_model("direct").color_map, network=network)


def trained_model(name: str, checkpoint: Checkpoint) -> Model:
    network = _network(name, checkpoint.network) if checkpoint.network else None
    if checkpoint.fast is None:
        return network_model(name, network)
    return replace(_fast_model(name, checkpoint.fast), network=network)


def _network(name: str, weights: NetworkWeights) -> Network:
    from hdrtv.models.runtime import cpu_session

    if not (graph := weights.graph):
        _require_torch(name)
    try:
        if not graph:
            from hdrtv.kinds.paper_graph import PaperNetwork
            from hdrtv.models.freeze import restorer_graph
            from hdrtv.models.networks import thaw_network
            from hdrtv.models.restorer import Restorer

            if not isinstance(network := thaw_network(weights), Restorer):
                return PaperNetwork(network)
            graph = restorer_graph(network)
        cpu_session(graph).run(["corrections"], {"sdr": np.zeros((1, 3, 16, 16), np.float32)})
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise InputError(f"{name} holds a network that does not run") from error
    return StoredRestorer(graph, weights.width)


def _require_torch(name: str) -> None:
    if find_spec("torch") is None:
        raise EngineError(f"{name} needs PyTorch; {install_hint('torch')}")


def _lift_of(weights: FastWeights) -> Lift | None:
    graph = weights.network_onnx if weights.kunet_width else b""
    if weights.thumbnail_size:
        from hdrtv.kinds.thumbnail import ThumbnailLift

        return ThumbnailLift(graph, weights.thumbnail_size) if graph else None
    from hdrtv.kinds.regions import RegionLift
    from hdrtv.kinds.strokes import StrokeLift

    return RegionLift(graph) if weights.has_region_network else StrokeLift(graph)


def _fast_model(name: str, weights: FastWeights) -> Model:
    from hdrtv.models.runtime import cpu_session

    try:
        session = cpu_session(weights.color_map_onnx)
        lift = _lift_of(weights)
        if not np.isfinite(session.run(["gains", "reach"], {"rgb": np.ones((1, 3), np.float32)})[0]).all():
            raise ArithmeticError
    except ArithmeticError as error:
        raise InputError(f"{name} holds a network that gives no usable numbers") from error
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise InputError(f"{name} holds a network that does not run") from error

    def color_map(rgb: np.ndarray, source: ColorSpec) -> tuple[np.ndarray, np.ndarray]:
        gains, reach = session.run(["gains", "reach"], {"rgb": rgb.astype(np.float32)})
        nits = gains * itu.direct(rgb, source)
        base = nits_to_pq(nits)
        headroom = reach * (nits_to_pq(np.array(NOMINAL_PEAK_NITS)) - top_of(base)[..., None]).clip(0, None)
        return nits, pq_to_nits(base + headroom) if lift else nits

    return Model(name, color_map, keeps_super_whites=not weights.thumbnail_size, lift=lift)
