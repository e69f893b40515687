"""Recognising the colour space of an ICC profile (ICC.1:2022), from its numbers and not its name."""

import struct

import numpy as np

from hdrtv.color.gamut import rgb_to_xyz
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.color.transfer import sdr_to_linear

_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_D50 = (0.9642, 1.0, 0.8249)
_SIGNALS = np.array([0.1, 0.25, 0.5, 0.75])
_BT709_CAMERA = ((_SIGNALS + 0.099) / 1.099) ** (1 / 0.45)


def read_profile(profile: bytes) -> tuple[Primaries | None, Transfer | None, int | None]:
    """Give a profile's primaries and curve, each None if unknown to us, and its H.273 transfer tag if it has one."""
    try:
        entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * min(200, int.from_bytes(profile[128:132]))])
        tags = {name: profile[start : start + length] for name, start, length in entries}
        code = tags[b"cicp"][9] if b"cicp" in tags else None
        if b"kTRC" in tags:
            return Primaries.BT709, _transfer(tags[b"kTRC"]), code
        if b"gTRC" not in tags:
            return None, None, code
        colorants = np.array([np.frombuffer(tags[name], ">i4", 3, 8) for name in (b"rXYZ", b"gXYZ", b"bXYZ")]).T
        return _primaries(colorants / 65536), _transfer(tags[b"gTRC"]), code
    except (KeyError, IndexError, ValueError, struct.error):
        return None, None, None


def _primaries(colorants: np.ndarray) -> Primaries | None:
    for primaries in Primaries:
        xyz = rgb_to_xyz(primaries)
        # Profiles store their colorants adapted to D50.
        adapted = np.linalg.solve(_BRADFORD, np.diag(_BRADFORD @ _D50 / (_BRADFORD @ xyz.sum(1))) @ _BRADFORD @ xyz)
        if np.abs(adapted - colorants).max() < 0.004:
            return primaries
    return None


def _transfer(curve: bytes) -> Transfer | None:
    if curve[:4] == b"para":
        numbers = (np.frombuffer(curve, ">i4", offset=12) / 65536).tolist()
        gamma, scale, offset = numbers[:3] if int.from_bytes(curve[8:10]) else (numbers[0], 1, 0)
        light = np.clip(scale * _SIGNALS + offset, 0, 1) ** min(abs(gamma), 10)  # All lie above any linear toe.
    else:
        points = np.frombuffer(curve, ">u2", int.from_bytes(curve[8:12]), 12)
        if len(points) < 2:
            light = _SIGNALS ** (points[0] / 256 if len(points) else 1)
        else:
            light = np.interp(_SIGNALS, np.linspace(0, 1, len(points)), points / 65535)
    known = [(each, sdr_to_linear(_SIGNALS, each)) for each in (Transfer.SRGB, Transfer.GAMMA22, Transfer.BT1886)]
    known.append((Transfer.BT1886, _BT709_CAMERA))
    return next((transfer for transfer, expected in known if np.allclose(light, expected, rtol=0.04)), None)
