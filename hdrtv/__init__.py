"""Convert SDR video to HDR10: `hdrtv.convert("in.mp4", "out_hdr10.mkv")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdrtv.errors import EngineError, HdrtvError, InputError, OutputError, SettingError

if TYPE_CHECKING:
    from hdrtv.batch.results import BatchResult
    from hdrtv.batch.run import run_batch
    from hdrtv.pipelines.audit import audit
    from hdrtv.pipelines.calibrate import calibrate
    from hdrtv.pipelines.check import check
    from hdrtv.pipelines.convert import convert
    from hdrtv.pipelines.derendering import derender_picture, load_camera, merge_exposures, surface_normals
    from hdrtv.pipelines.doctor import doctor
    from hdrtv.pipelines.export import export
    from hdrtv.pipelines.fit import fit
    from hdrtv.pipelines.preview import preview
    from hdrtv.pipelines.reports import write_report
    from hdrtv.pipelines.result import ConvertResult, Progress
    from hdrtv.quality.report import QualityReport
    from hdrtv.training.job import make_pack, train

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
    "convert": "hdrtv.pipelines.convert",
    "run_batch": "hdrtv.batch.run",
    "BatchResult": "hdrtv.batch.results",
    "audit": "hdrtv.pipelines.audit",
    "calibrate": "hdrtv.pipelines.calibrate",
    "derender_picture": "hdrtv.pipelines.derendering",
    "load_camera": "hdrtv.pipelines.derendering",
    "merge_exposures": "hdrtv.pipelines.derendering",
    "surface_normals": "hdrtv.pipelines.derendering",
    "fit": "hdrtv.pipelines.fit",
    "check": "hdrtv.pipelines.check",
    "preview": "hdrtv.pipelines.preview",
    "write_report": "hdrtv.pipelines.reports",
    "QualityReport": "hdrtv.quality.report",
    "doctor": "hdrtv.pipelines.doctor",
    "export": "hdrtv.pipelines.export",
    "ConvertResult": "hdrtv.pipelines.result",
    "Progress": "hdrtv.pipelines.result",
    "make_pack": "hdrtv.training.job",
    "train": "hdrtv.training.job",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hdrtv' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
