"""Judging a deliverable's colour tags and HDR10 metadata."""

from collections.abc import Collection

import numpy as np

from hdrtv.frames import FrameFormat
from hdrtv.media.read.declared import Declarations, Declared
from hdrtv.media.tags import HDR_TRANSFERS, UNSPECIFIED
from hdrtv.reports.report import Finding, Status

_BT709 = 1
_BT2020 = 9
_CARRY_METADATA = ("hevc", "h264", "av1")
_TAG_NAMES = {_BT709: "BT.709", UNSPECIFIED: "unspecified", _BT2020: "BT.2020", 16: "PQ", 18: "HLG"}


def _finding(name: str, fine: bool, detail: str, otherwise: Status = "fail") -> Finding:
    return Finding(name, "pass" if fine else otherwise, detail)


def _layers(declared: Declarations) -> list[Declared]:
    """List the places that hold tags, with the bitstream first, since players trust it most."""
    return [declared.bitstream, *filter(None, [declared.container])]


def declared_tag(declared: Declarations, name: str) -> int:
    codes = (getattr(layer.tags, name) for layer in _layers(declared))
    return next((code for code in codes if code not in (0, UNSPECIFIED)), UNSPECIFIED)


def declared_light(declared: Declarations) -> tuple[int, int] | None:
    return next((layer.light for layer in _layers(declared) if layer.light), None)


def declared_peak(declared: Declarations) -> float | None:
    return next((layer.display[8] for layer in _layers(declared) if layer.display), None)


def format_findings(declared: Declarations, format: FrameFormat, sdr: bool) -> list[Finding]:
    def tag_finding(name: str, allowed: Collection[int], hint: str) -> Finding:
        code = declared_tag(declared, name.lower())
        return _finding(name, code in allowed, _TAG_NAMES.get(code, f"code {code}") + hint * (code not in allowed))

    is_rgb = format.color.matrix == "rgb"
    standard = [_BT709 if sdr else _BT2020]
    findings = [
        tag_finding("Transfer", standard if sdr else HDR_TRANSFERS, "; SDR is BT.709" if sdr else "; HDR is PQ or HLG"),
        tag_finding("Primaries", standard, "; SDR is BT.709" if sdr else "; HDR10 is BT.2020"),
        _finding("Matrix", True, "RGB") if is_rgb else tag_finding("Matrix", standard, ""),
        _finding(
            "Range", is_rgb or not format.color.full_range, "full" if format.color.full_range else "limited", "warn"
        ),
    ]
    if sdr:
        return findings
    findings.append(
        _finding("Bit depth", format.bits >= 10, f"{format.bits} bits" + ("; HDR needs 10" if format.bits < 10 else ""))
    )
    if format.chroma_step == (2, 2):
        top_left = format.chroma_origin == (0, 0)
        findings.append(
            _finding(
                "Chroma siting", top_left, "type 2" if top_left else "not type 2 (top left), as BT.2100 asks", "warn"
            )
        )
    return findings


def metadata_findings(declared: Declarations) -> list[Finding]:
    """Check that PQ video has plausible static metadata, in both the bitstream and the container."""
    findings = []
    for name, field in (("Mastering display", "display"), ("Light levels", "light")):
        places = {"bitstream": declared.bitstream} if declared.codec in _CARRY_METADATA else {}
        places |= {"container": declared.container} if declared.container else {}
        having = [place for place, layer in places.items() if getattr(layer, field)]
        if field == "light" and not (having or declared.has_place_for_light):
            continue
        only = " only" if len(having) < len(places) else ""
        detail = f"in the {' and the '.join(having)}{only}" if having else "missing"
        is_excused = having or (field == "light" and declared.may_be_live)
        findings.append(
            _finding(name, bool(having) and len(having) == len(places), detail, "warn" if is_excused else "fail")
        )
    light = declared_light(declared)
    peak = declared_peak(declared)
    if light and peak and light[0] > peak:
        findings.append(
            Finding("MaxCLL within the display", "warn", f"MaxCLL {light[0]} is above the display's {peak:g} nits")
        )
    return findings


def agreement_findings(declared: Declarations) -> list[Finding]:
    inner = declared.bitstream
    outer = declared.container
    if outer is None:
        return []
    conflicts = [
        f"{name} is code {theirs} in the container but {ours} in the bitstream"
        for name, ours, theirs in zip(inner.tags._fields[:3], inner.tags, outer.tags, strict=False)
        if ours != theirs and not {ours, theirs} & {0, UNSPECIFIED} and (name, ours, theirs) != ("transfer", 18, 14)
    ]
    if inner.light and outer.light and inner.light != outer.light:
        conflicts.append(f"MaxCLL and MaxFALL are {outer.light} in the container but {inner.light} in the bitstream")
    if inner.display and outer.display and not np.allclose(inner.display, outer.display, rtol=1e-4, atol=1e-4):
        conflicts.append(
            f"the mastering displays differ, with peaks of {outer.display[8]:g} and {inner.display[8]:g} nits"
        )
    return [_finding("Container and bitstream agree", not conflicts, "; ".join(conflicts) or "in all that both state")]
