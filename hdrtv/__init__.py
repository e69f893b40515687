"""Convert SDR video to HDR10: `hdrtv.convert("in.mp4", "out_hdr10.mkv")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdrtv.errors import EngineError, HdrtvError, InputError, OutputError, SettingError

if TYPE_CHECKING:
    from hdrtv.batch.api import run_batch
    from hdrtv.batch.results import BatchResult
    from hdrtv.conversion.api import convert
    from hdrtv.conversion.preview import preview
    from hdrtv.conversion.result import ConvertResult
    from hdrtv.deploy.doctor import doctor
    from hdrtv.deploy.export import export
    from hdrtv.derender.api import derender_picture, load_camera, merge_exposures, surface_normals
    from hdrtv.derender.calibrate import calibrate
    from hdrtv.looks.fit import fit
    from hdrtv.measure.audit import audit
    from hdrtv.measure.check import check
    from hdrtv.measure.report_files import write_report
    from hdrtv.progress import Progress
    from hdrtv.quality.report import QualityReport
    from hdrtv.training.api import make_pack, train

__version__ = "0.2.0"
__all__ = [
    "BatchResult",
    "ConvertResult",
    "EngineError",
    "HdrtvError",
    "InputError",
    "OutputError",
    "Progress",
    "QualityReport",
    "SettingError",
    "audit",
    "calibrate",
    "check",
    "convert",
    "derender_picture",
    "doctor",
    "export",
    "fit",
    "load_camera",
    "make_pack",
    "merge_exposures",
    "preview",
    "run_batch",
    "surface_normals",
    "train",
    "write_report",
]

# These load on first use, so that `hdrtv --help` does not wait for NumPy and PyAV.
_MODULES = {
    "convert": "hdrtv.conversion.api",
    "run_batch": "hdrtv.batch.api",
    "BatchResult": "hdrtv.batch.results",
    "audit": "hdrtv.measure.audit",
    "calibrate": "hdrtv.derender.calibrate",
    "derender_picture": "hdrtv.derender.api",
    "load_camera": "hdrtv.derender.api",
    "merge_exposures": "hdrtv.derender.api",
    "surface_normals": "hdrtv.derender.api",
    "fit": "hdrtv.looks.fit",
    "check": "hdrtv.measure.check",
    "preview": "hdrtv.conversion.preview",
    "write_report": "hdrtv.measure.report_files",
    "QualityReport": "hdrtv.quality.report",
    "doctor": "hdrtv.deploy.doctor",
    "export": "hdrtv.deploy.export",
    "ConvertResult": "hdrtv.conversion.result",
    "Progress": "hdrtv.progress",
    "make_pack": "hdrtv.training.api",
    "train": "hdrtv.training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hdrtv' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
