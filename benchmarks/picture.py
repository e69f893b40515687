"""The scores of each model, on clean pictures and after H.264. python -m benchmarks.picture PAIRS.

PAIRS holds sdr/FAMILY-NAME.png and hdr/FAMILY-NAME.png. Each family counts equally. Needs FFmpeg with libx264.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

import hdrtv
from benchmarks.speed import BT709, FFMPEG
from hdrtv.color.transfer import nits_to_pq
from hdrtv.frames import output_picture_format
from hdrtv.media.pictures import write_picture
from hdrtv.metrics.signal import brightened, matching_gain
from hdrtv.qc.footage import Footage
from hdrtv.reports import views

MODELS = ["direct", "bt2446a", "kunet-fast", "kunet"]
SCORES = ("delta_e_itp", "delta_e_itp_highlights", "psnr")


def held_out_pairs(data: Path, folder: Path, each: int = 5) -> None:
    """Grade the scenes that the bundled recipe holds out. Each grader is a family."""
    from hdrtv.training.assets import find_assets
    from hdrtv.training.grading import SOURCE_KINDS, LoadedSource, graded
    from hdrtv.training.recipe import read_recipe
    from hdrtv.training.sources import find_sources, split

    recipe = replace(read_recipe("color-map"), coded=0.0)
    rng = np.random.default_rng(0)
    assets = find_assets(data, recipe)
    sources = split(find_sources(data), recipe.held_out)[1]
    for grader, kinds in SOURCE_KINDS.items():
        for index, source in enumerate(rng.choice([each for each in sources if each.kind in kinds], each)):
            picture = graded(grader, LoadedSource(source.kind, *source.shot.read()), recipe, assets, rng)
            name = f"{grader}-{index}.png"
            write_pair(folder / "sdr" / name, picture.clean, folder / "hdr" / name, picture.nits)


def write_pair(sdr_path: Path, sdr: np.ndarray, hdr_path: Path, nits: np.ndarray) -> None:
    for path in (sdr_path, hdr_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(255 * sdr + 0.5)).save(sdr_path)
    planes = tuple(np.moveaxis(np.uint16(65535 * nits_to_pq(nits) + 0.5), -1, 0))
    write_picture(hdr_path, "png", planes, output_picture_format(*sdr.shape[1::-1]), Fraction(1))


def compressed(sdr: Path, folder: Path, crf: int) -> Path:
    folder.mkdir()
    clip = folder.with_name("clip.mp4")
    exact = "flags=accurate_rnd+full_chroma_int"
    for path in sorted(sdr.glob("*.png")):
        to_video = ["-vf", f"scale=out_color_matrix=bt709:{exact},format=yuv420p", *BT709]
        subprocess.run([*FFMPEG, "-i", path, *to_video, "-c:v", "libx264", "-crf", str(crf), clip], check=True)
        to_picture = (
            f"scale=in_color_matrix=bt709:{exact}+bilinear,format=rgb24,setparams=color_trc=2:color_primaries=2"
        )
        subprocess.run([*FFMPEG, "-i", clip, "-vf", to_picture, folder / path.name], check=True)
    return folder


def family_means(report: hdrtv.QualityReport) -> dict[str, np.ndarray]:
    rows = defaultdict(list)
    for label, *values in zip(report.series.labels, *(report.series.columns[name] for name in SCORES), strict=True):
        rows[label.split("-")[0]].append(values)
    return {family: np.ma.masked_invalid(values).mean(0).filled(np.nan) for family, values in rows.items()}


def mean_scores(report: hdrtv.QualityReport) -> np.ndarray:
    return np.nanmean(list(family_means(report).values()), 0)


def scored(pairs: Path, sdr: Path, output: Path, **options) -> hdrtv.QualityReport:
    hdrtv.convert(sdr, output, overwrite=True, **options)
    return hdrtv.audit(output, pairs / "hdr", source=pairs / "sdr", match_exposure=True)


def worst_ten(report: hdrtv.QualityReport, pairs: Path, converted: Path, sheet: Path) -> None:
    rows = []
    for error, name in sorted(zip(report.series.columns[SCORES[0]], report.series.labels, strict=True))[:-11:-1]:
        sdr, ours, truth = (
            next(Footage(folder / name, lambda notice: None, sdr=folder.name == "sdr").stills()).signal
            for folder in (pairs / "sdr", converted, pairs / "hdr")
        )
        pictures = brightened(ours.whole(), matching_gain(ours, truth, sdr)), truth.whole()
        panels = [view(views.shrunk(each)) for view in (views.tone_mapped, views.false_colour) for each in pictures]
        rows.append((f"{name}: {error:.1f}", [np.asarray(Image.fromarray(each).resize((400, 270))) for each in panels]))
    views.contact_sheet(["Converted", "Reference", "Converted, in nits", "Reference, in nits"], rows).save(sheet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--held-out", action="store_true", help="PAIRS is training data; grade its held-out scenes")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--crf", nargs="*", type=int, default=[20, 28], help="with no value, only clean pictures")
    parser.add_argument("--families", action="store_true", help="also print each family's scores")
    parser.add_argument("--worst", type=Path, metavar="PNG", help="draw the last model's ten worst clean pictures")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pairs = given.pairs
        if given.held_out:
            held_out_pairs(given.pairs, pairs := folder / "pairs")
        inputs = {"clean": pairs / "sdr"}
        inputs |= {f"CRF {crf}": compressed(pairs / "sdr", folder / str(crf), crf) for crf in given.crf}
        print(f"{'':24}{'Delta E':>10}{'highlights':>11}{'PSNR':>10}")
        for condition, sdr in inputs.items():
            for model in given.models:
                report = scored(pairs, sdr, folder / "out", model=model)
                families = family_means(report)
                rows = {f"{condition}, {Path(model).stem}": mean_scores(report)}
                for label, scores in (
                    rows | ({f"  {k}": v for k, v in families.items()} if given.families else {})
                ).items():
                    print(f"{label:24}", *(f"{score:9.2f} " for score in scores), flush=True)
            if given.worst and condition == "clean":
                worst_ten(report, pairs, folder / "out", given.worst)


if __name__ == "__main__":
    main()
