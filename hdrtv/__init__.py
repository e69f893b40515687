"""Convert SDR video to HDR10: `hdrtv.convert("in.mp4", "out_hdr10.mkv")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdrtv.errors import EngineError, HdrtvError, InputError, OutputError, SettingError
from hdrtv.notices import Notice, NoticeKind, Progress

if TYPE_CHECKING:
    from hdrtv.batch.api import run_batch
    from hdrtv.batch.results import BatchResult
    from hdrtv.comparing.api import compare
    from hdrtv.conversion.api import convert
    from hdrtv.conversion.preview import preview
    from hdrtv.conversion.result import ConvertResult
    from hdrtv.converter import ConvertedFrame, Converter
    from hdrtv.deploy.doctor import doctor
    from hdrtv.deploy.export import export
    from hdrtv.derender.api import derender_picture, load_camera, merge_exposures, surface_normals
    from hdrtv.derender.calibrate import calibrate
    from hdrtv.looks.making.fit import fit
    from hdrtv.looks.making.renderings import fit_rendering
    from hdrtv.qc.audit import audit, score
    from hdrtv.qc.check import check
    from hdrtv.reports.comparison import Comparison
    from hdrtv.reports.files import write_report
    from hdrtv.reports.report import QualityReport
    from hdrtv.shots.api import find_shots
    from hdrtv.shots.listing import ListedShot
    from hdrtv.training.api import make_pack, train

__version__ = "0.6.0"
__all__ = [
    "BatchResult", "Comparison", "ConvertResult", "ConvertedFrame", "Converter", "EngineError", "HdrtvError",
    "InputError", "ListedShot", "Notice", "NoticeKind", "OutputError", "Progress", "QualityReport", "SettingError",
    "audit", "calibrate", "check", "compare", "convert", "derender_picture", "doctor", "export", "find_shots", "fit",
    "fit_rendering", "load_camera", "make_pack", "merge_exposures", "preview", "run_batch", "score", "surface_normals",
    "train", "write_report",
]  # fmt: skip

# These load on first use, so that `hdrtv --help` does not wait for NumPy and PyAV.
_MODULES = {
    "batch.api": ["run_batch"],
    "batch.results": ["BatchResult"],
    "comparing.api": ["compare"],
    "conversion.api": ["convert"],
    "conversion.preview": ["preview"],
    "conversion.result": ["ConvertResult"],
    "shots.listing": ["ListedShot"],
    "converter": ["ConvertedFrame", "Converter"],
    "deploy.doctor": ["doctor"],
    "deploy.export": ["export"],
    "derender.api": ["derender_picture", "load_camera", "merge_exposures", "surface_normals"],
    "derender.calibrate": ["calibrate"],
    "looks.making.fit": ["fit"],
    "looks.making.renderings": ["fit_rendering"],
    "qc.audit": ["audit", "score"],
    "qc.check": ["check"],
    "reports.comparison": ["Comparison"],
    "reports.files": ["write_report"],
    "reports.report": ["QualityReport"],
    "shots.api": ["find_shots"],
    "training.api": ["make_pack", "train"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"hdrtv.{module}"), name)
    raise AttributeError(f"module 'hdrtv' has no attribute {name!r}")
