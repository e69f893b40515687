"""The checkpoints of KUNet's authors, whose layers have other names than ours."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from hdrtv.errors import InputError
from hdrtv.models.checkpoint import MAX_UNPACKED_BYTES, MAX_WIDTH
from hdrtv.models.kunet import KUNet

# Patterns for the authors' layer names, each with our name.
# They number repeated parts from 1, and those numbers are given as `n`.
_NAMES = {
    r"conv_first": "first",
    r"conv_2": "shared",
    r"HR_conv1": "head",
    r"HR_conv2": "tail",
    r"conv_last": "last",
    r"alpha\.(?P<i>\d)": "gain.{i}",
    r"belta\.(?P<i>\d)": "offset.{i}",
    r"down_conv(?P<n>\d)": "downs.{n}",
    r"up_conv(?P<n>\d)\.0": "ups.{n}.0",
    r"recon_trunk(?P<n>\d)\.conv1x1\.conv": "trunks.{n}.merge",
    r"recon_trunk(?P<n>\d)\.rdb\.conv1x1\.conv": "trunks.{n}.mix",
    r"recon_trunk(?P<n>\d)\.rdb\.layer\.(?P<i>\d)\.conv\.conv": "trunks.{n}.layers.{i}",
    r"gammma(?P<n>\d)\.denosing\.conv\.conv": "connections.{n}.denoise",
    r"gammma(?P<n>\d)\.tmo\.0\.conv": "connections.{n}.tone.0",
    r"gammma(?P<n>\d)\.tmo\.1\.conv": "connections.{n}.tone.2",
    r"gammma(?P<n>\d)\.refin": "connections.{n}.refine",
    r"up_KIB(?P<n>\d)\.0": "branches.{n}.0.0",
    r"up_KIB(?P<n>\d)\.2": "branches.{n}.1.0",
    r"restoration(?P<n>[14])": "branches.{n}.1",
    r"restoration(?P<n>[23])": "branches.{n}.2",
}


def _our_name(key: str) -> str:
    layer, _, kind = key.removeprefix("module.").rpartition(".")
    for theirs, ours in _NAMES.items():
        if found := re.fullmatch(theirs, layer):
            numbers = {name: int(value) - (name == "n") for name, value in found.groupdict().items()}
            return f"{ours.format(**numbers)}.{kind}"
    raise KeyError(key)


def kunet_from_published(state: Mapping[str, Tensor]) -> KUNet:
    """The network that these weights describe. Raises KeyError, ValueError or RuntimeError if they are not KUNet's."""
    ours = {_our_name(key): value for key, value in state.items()}
    width, _, _, size = ours["gain.0.weight"].shape
    if width > MAX_WIDTH:
        raise ValueError(width)
    network = KUNet(width, "video" if size == 3 else "image", branches="branches.0.1.weight" in ours)
    network.load_state_dict(ours)
    return network.eval()


def read_published(path: Path) -> KUNet:
    """The network in a .pth file. Only tensors are unpickled, so a file can run no code."""
    try:
        if path.stat().st_size > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is larger than {MAX_UNPACKED_BYTES >> 20} MiB, the limit for weights")
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        with file, warnings.catch_warnings(action="ignore"):
            state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # A wrong file can make the unpickler raise nearly anything.
        raise InputError(f"{path} is not a PyTorch file of plain weights; it is damaged, or holds code") from error
    try:
        for wrapper in ("state_dict", "params"):  # As training frameworks save them.
            state = state.get(wrapper, state)
        network = kunet_from_published(state)
    except (AttributeError, KeyError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} does not hold KUNet's weights: its layers have other names or shapes") from error
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"{path} holds weights that are not finite")
    return network
