"""ColorVideoVDP, against its own command."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

import hdrtv
from hdrtv.metrics.vdp import require_vdp
from tests.conftest import ROOM_HDR, unavailable
from tests.tools import ffmpeg

# PyPI's torchvision is built for CUDA. Beside a CPU's PyTorch it fails to import for want of these two operators, which
# ColorVideoVDP never calls.
DECLARE = """
import torch
if torch.version.cuda is None:
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor boxes, Tensor scores, float limit) -> Tensor")
"""


def test_a_video_scores_as_by_its_own_command(tmp_path):
    if not (find_spec("pycvvdp") and find_spec("torchvision")):
        unavailable("the cvvdp extra")
    coding = ["-frames:v", 10, "-c:v", "ffv1", "-pix_fmt", "yuv444p10le"]
    ffmpeg("-i", ROOM_HDR, "-vf", "scale=160:90", *coding, truth := tmp_path / "truth.mkv")
    ffmpeg("-i", truth, "-vf", "lutyuv=y=val+12:enable='mod(n,2)'", *coding, flickering := tmp_path / "test.mkv")
    command = [sys.executable, "-c", f"{DECLARE}from pycvvdp.run_cvvdp import main; main()"]
    flags = ["--test", flickering, "--ref", truth, "--display", "standard_hdr_pq", "--count-frames", "--quiet"]
    theirs = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert theirs.returncode == 0, theirs.stderr
    exec(DECLARE)
    ours = hdrtv.audit(flickering, truth, cvvdp=True, every=2).summary  # Those frames alone are the same in both.
    assert ours["delta_e_itp"] == 0 and ours["cvvdp"] < 9.8
    assert ours["cvvdp"] == pytest.approx(float(re.findall(r"\d+\.\d+", theirs.stdout)[-1]), abs=0.01)


def test_it_names_its_extra_if_it_is_missing(monkeypatch):
    require_vdp.cache_clear()
    monkeypatch.setitem(sys.modules, "pycvvdp", None)
    with pytest.raises(hdrtv.HdrtvError, match=r"pip install '\.\[cvvdp\]'"):
        hdrtv.audit(ROOM_HDR, ROOM_HDR, cvvdp=True)
