"""Job files, naming, dry runs, verdicts and watching."""

import gc
import html
import json
import shutil
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import hdrtv
from hdrtv.batch import api, local
from hdrtv.batch.items import list_items
from hdrtv.batch.job_file import load_job
from hdrtv.options import RunOptions
from tests.clips import QUICK
from tests.conftest import ROOM_HDR, ROOM_SDR, ROOT
from tests.tools import call_hdrtv, ffmpeg, ffprobe, grey_frame, read_frames, write_clip
from tests.training.data import hdrtv1k_folders


@pytest.fixture(scope="module", autouse=True)
def one_pool_for_all():
    """Real workers, which are started once and not for each test."""
    pool = local.LocalPool(1, 1, None, [])
    close, pool.close = pool.close, lambda: None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "LocalPool", lambda *arguments: pool)
        yield
    close()


def add_clip(path, level=150, frames=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_clip(path, [grey_frame(np.full((64, 64), level))] * frames)


def statuses(result):
    return {Path(each.source).name: each.status for each in result.files}


def listed(folder, text):
    (folder / "job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return list_items(load_job(folder / "job.toml", None, None, RunOptions(), {}))


class Links(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found, self.tags = [], set()
        self.feed(page.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.found += [dict(attributes)["href"]] if tag == "a" else []


def test_a_bad_file_stops_no_other_and_finished_ones_are_skipped(tmp_path):
    source, out, odd = tmp_path / "in", tmp_path / "out", "<script>é #1?.mkv"
    add_clip(source / "a.mkv")
    add_clip(source / "season 2" / odd)
    (source / "bad.mov").write_text("not a film")
    (source / "notes.txt").write_text("")
    first = hdrtv.run_batch(source, out, **QUICK)
    assert statuses(first) == {"a.mkv": "converted", "bad.mov": "failed", odd: "converted"} and first.failed
    assert "notes.txt" in first.notices[0] and not list(out.rglob(".hdrtv-*"))
    page = Links(Path(first.summary))
    assert "script" not in page.tags and len(page.found) == 2
    assert all((Path(first.summary).parent / unquote(link)).is_file() for link in page.found)
    assert json.loads(Path(first.summary).with_suffix(".json").read_text())["counts"] == {"converted": 2, "failed": 1}

    (source / "bad.mov").unlink()
    moved = shutil.copytree(source, tmp_path / "moved")  # Its files have other stamps, but the same content.
    assert set(statuses(hdrtv.run_batch(moved, out, overwrite=True, **QUICK)).values()) == {"skipped"}


@pytest.mark.parametrize(
    ("change", "reason"), [("source", "another version"), ("setting", "other settings"), ("output", "has changed")]
)
def test_a_stale_output_is_neither_reported_good_nor_replaced_unasked(tmp_path, change, reason):
    source, output = add_clip(tmp_path / "in" / "a.mkv"), tmp_path / "out" / "a.mkv"
    hdrtv.run_batch(source.parent, output.parent, **QUICK)
    if change == "source":
        add_clip(source, level=151)
    if change == "output":
        output.write_bytes(output.read_bytes()[:-10])
    options, before = QUICK | ({"white": 100} if change == "setting" else {}), output.read_bytes()
    [refused] = hdrtv.run_batch(source.parent, output.parent, **options).files
    assert refused.status == "failed" and reason in refused.error and output.read_bytes() == before
    assert hdrtv.run_batch(source.parent, output.parent, overwrite=True, **options).counts == {"converted": 1}


def test_rules_references_and_thresholds(tmp_path):
    for name in ("a", "b", "trailer"):
        add_clip(tmp_path / "in" / f"{name}.mkv")
    (tmp_path / "truth").mkdir()
    for name in "AB":
        hdrtv.convert(tmp_path / "in" / "a.mkv", tmp_path / "truth" / f"{name}.mp4", model="direct", **QUICK)
    job = tmp_path / "job.toml"
    text = """
        inputs = "in"
        output = "out"
        references = "truth"
        name = "{stem}_hdr.mp4"
        defaults = {model = "direct", lossless = true}
        audit = {max_delta_e = 1}
        files = [{match = "b.*", white = 100, check = {max_cll = 20}}, {match = "TRAILER*", skip = true}]
    """
    job.write_text(text)
    result = hdrtv.run_batch(job=job)
    good, bad = result.files
    assert (Path(good.output).name, good.verdict, good.scores["delta_e_itp"]) == ("a_hdr.mp4", "pass", 0)
    assert (bad.verdict, len(bad.faults), list(bad.reports)) == ("fail", 2, ["convert", "check", "audit"])
    assert result.verdict == hdrtv.run_batch(job=job).verdict == "fail" and not result.failed
    job.write_text(text.replace("= 1}", "= 99}").replace("= 20}", "= 99}"))
    again = hdrtv.run_batch(job=job)
    assert again.counts == {"skipped": 2} and again.verdict != "fail"


@pytest.mark.parametrize(
    ("name", "codec", "transfer"),
    [
        ("hdr10-delivery", "hevc", "smpte2084"),
        ("prores-mezzanine", "prores", "smpte2084"),
        ("hlg-broadcast", "hevc", "arib-std-b67"),
        ("streaming-hdr10plus", "hevc", "smpte2084"),
        ("hlg-mxf", "dnxhd", "arib-std-b67"),
        ("hlg-transport-stream", "hevc", "arib-std-b67"),
    ],
)
def test_a_ready_job_file_runs(tmp_path, name, codec, transfer):
    job = ROOT / "pipelines" / f"{name}.toml"
    assert hdrtv.run_batch(job=job, dry_run=True).files[0].source == str(ROOM_SDR)
    [file] = hdrtv.run_batch(ROOM_SDR, tmp_path, job=name, duration=0.2).files
    stream = ffprobe(file.output, "-show_streams")["streams"][0]
    assert (file.verdict != "fail", stream["codec_name"], stream["color_transfer"]) == (True, codec, transfer)


def test_the_hdrtv1k_job_file_gives_the_means_that_an_audit_does(tmp_path):
    test_set = hdrtv1k_folders(tmp_path) / "test_set"
    job = ROOT / "pipelines" / "hdrtv1k-audit.toml"
    result = hdrtv.run_batch(test_set / "test_sdr", tmp_path / "out", job=job, references=test_set / "test_hdr")
    expected = hdrtv.audit(tmp_path / "out", test_set / "test_hdr").summary
    assert 0 < result.mean_scores["delta_e_itp"] == expected["delta_e_itp"]


def test_a_dry_run_shows_collisions_and_sizes_and_writes_nothing(tmp_path):
    for name in ("a.mkv", "A.avi"):
        add_clip(tmp_path / "in" / name, frames=25)
    shutil.copy(ROOM_HDR, tmp_path / "in")
    shown = call_hdrtv("batch", tmp_path / "in", tmp_path / "out", "--dry-run", "--chunk-seconds", 0.5)
    assert shown.returncode == 1 and "would both become" in shown.stderr
    assert all(words in shown.stdout for words in ("3 chunks", "already HDR", "is free"))
    with pytest.raises(hdrtv.InputError, match="would both become"):
        hdrtv.run_batch(tmp_path / "in", tmp_path / "out")
    with pytest.raises(hdrtv.InputError, match="one of the job's inputs"):
        hdrtv.run_batch(tmp_path / "in", tmp_path / "in", overwrite=True)
    assert not (tmp_path / "out").exists()


def test_outputs_beside_their_sources_are_not_taken_for_sources(tmp_path):
    add_clip(tmp_path / "a.mkv")
    for status in ("converted", "skipped"):
        assert statuses(hdrtv.run_batch(tmp_path, tmp_path, name="{stem}_hdr.mkv", **QUICK)) == {"a.mkv": status}


def test_a_job_file_saved_on_windows_or_a_mac_reads_the_same(tmp_path):
    source = add_clip(tmp_path / unicodedata.normalize("NFD", "Été") / "saison 1" / "ép [1].mkv")
    text = r"""Inputs = ['.\été\Saison 1\*.MKV']
output = "rendus\\hdr"
[Defaults]
CRF = 20
chunk-seconds = 10
start = 00:00:01.5
[[files]]
match = 'saison 1\ÉP [1].mkv'
name = 'x\{stem}.mp4'
"""
    [item] = listed(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()).items
    assert (item.source, item.output) == (source, tmp_path / "rendus" / "hdr" / "x" / "ép [1].mp4")
    assert (item.options.crf, item.options.chunk_seconds, item.options.reading.start) == (20, 10, 1.5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ouptut = 1", "unknown key 'ouptut'"),
        ("version = 2", "version is 2"),
        ("[defaults]\ncrf = 99", r"defaults\.crf must be from 0 to 51"),
        ('[defaults]\npeak = "high"', r"defaults\.peak must be a number"),
        ("[defaults]\nlossless = 1", r"defaults\.lossless must be true or false"),
        ('[defaults]\nlook = "gone.look"', r"defaults\.look: there is no file"),
        ("[[files]]\ncrf = 3", r"\[\[files\]\] number 1: match is missing"),
        ('[[files]]\nmatch = "a*"\nsource_range = "tv"', "number 1: source_range must be one of"),
        ("[audit]\nmax_delta = 3", r"unknown key 'audit\.max_delta'"),
        ("[check]\nmax_cll = nan", r"check\.max_cll must be a number"),
        ('name = "{episode}.mkv"', "name may hold"),
        ('name = "../{stem}.mkv"', "name must stay inside"),
        ('references = "truth\\new"', "references: .* took for an escape"),
        ('references = "D:\\masters"', "single quotes"),
        ("references = 'D:\\masters'", "references: .* Windows drive"),
    ],
)
def test_a_wrong_job_file_names_the_key(tmp_path, text, words):
    with pytest.raises(hdrtv.InputError, match=rf"job\.toml.*{words}"):
        listed(tmp_path, f'inputs = "."\noutput = "out"\n{text}')


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('files = [{match = "b*", crf = 3}]', "names none of the inputs"),
        ("audit = {min_psnr = 30}", "no reference"),
        ('name = "{stem}.mov"\ndefaults = {codec = "av1"}', "must end in .mkv or .mp4"),
    ],
)
def test_a_job_that_cannot_be_what_was_meant_is_refused(tmp_path, text, words):
    add_clip(tmp_path / "a.mkv")
    assert words in listed(tmp_path, f'inputs = "."\noutput = "out"\n{text}').problems[0]


def test_watching_converts_a_file_once_it_has_stopped_growing(tmp_path):
    whole, arriving = add_clip(tmp_path / "whole.mkv", frames=30).read_bytes(), tmp_path / "in" / "new.mkv"
    arriving.parent.mkdir()
    sizes, ended = [len(whole) * part // 4 for part in (4, 3, 2, 1)], []

    def grow():
        if sizes:
            arriving.write_bytes(whole[: sizes.pop()])
        return bool(ended)

    def note(progress):
        ended.extend(filter(None, [progress.just_ended]))

    hdrtv.run_batch(arriving.parent, tmp_path / "out", watch=True, settle=0.2, until=grow, on_progress=note, **QUICK)
    assert [(each.status, each.frames) for each in ended] == [("converted", 30)]


def test_watching_replaces_no_finished_output(tmp_path):
    arriving, ended = add_clip(tmp_path / "in" / "export.mkv", frames=3), []

    def note(progress):
        if progress.just_ended:
            ended.append(progress.just_ended.status)
            add_clip(arriving, frames=5)

    hdrtv.run_batch(
        arriving.parent, tmp_path / "out", watch=True, settle=0, until=lambda: len(ended) > 1, on_progress=note, **QUICK
    )
    assert ended[:2] == ["converted", "failed"] and len(read_frames(tmp_path / "out" / "export.mkv")) == 3


def test_a_receipt_of_the_wrong_shape_fails_only_its_own_file(tmp_path):
    for name in "ab":
        add_clip(tmp_path / "in" / f"{name}.mkv", frames=2)
    hdrtv.run_batch(tmp_path / "in", tmp_path / "out", **QUICK)
    path = tmp_path / "out" / "hdrtv-reports" / "a.mkv.receipt"
    good = json.loads(path.read_text())
    results = [None, {}, good["result"] | {"notices": [1]}, good["result"] | {"notice_kinds": ["new"]}]
    judgements = [[], {"verdict": "maybe"}, {"scores": {"other": 1.0}}, {"faults": 3}]
    for bad in (
        [],
        *(good | {"result": each} for each in results),
        *(good | {"judgement": each} for each in judgements),
    ):
        path.write_text(json.dumps(bad))
        first, second = hdrtv.run_batch(tmp_path / "in", tmp_path / "out", **QUICK).files
        assert "a.mkv.receipt cannot be read" in first.error and second.status == "skipped"


def test_a_job_converts_again_when_its_trims_change_and_not_for_a_comment(tmp_path):
    add_clip(tmp_path / "a.mkv")
    (job := tmp_path / "job.toml").write_text("inputs = ['a.mkv']\noutput = 'out'\n[defaults]\ntrims = 'Trims.toml'")
    counts = []
    for value in ("1", "1  # Agreed.", "-1"):
        (tmp_path / "trims.toml").write_text(f"[[trims]]\nstart = 0.04\nmidtones = {value}")
        counts.append(hdrtv.run_batch(job=job, overwrite=True).counts)
    assert counts == [{"converted": 1}, {"skipped": 1}, {"converted": 1}]


def test_a_warning_in_the_summary_gives_its_reason(tmp_path):
    (tmp_path / "in").mkdir()
    ffmpeg(
        "-f", "lavfi", "-i", "color=gray:s=64x64:d=0.4", "-f", "lavfi", "-i", "sine=d=0.7", tmp_path / "in" / "a.mov"
    )
    [file] = hdrtv.run_batch(tmp_path / "in", tmp_path / "out", check=True).files
    assert file.verdict == "warn" and file.warnings[0].startswith("Sound and picture lengths: track 1 ends 0.3")
    assert html.escape(file.warnings[0]) in (tmp_path / "out" / "hdrtv-reports" / "summary.html").read_text("utf-8")


def test_a_file_that_fails_its_check_does_not_take_its_delivery_name(tmp_path):
    def run(limit):
        job.write_text(f"inputs = ['a.mkv']\noutput = 'out'\n[check]\nmax_cll = {limit}")
        [file] = hdrtv.run_batch(job=job).files
        return file.status, file.verdict, Path(file.output).relative_to(tmp_path / "out").as_posix()

    add_clip(tmp_path / "a.mkv")
    job, held = tmp_path / "job.toml", "hdrtv-reports/a.mkv.held.mkv"
    assert (run(10), run(10)) == (("converted", "fail", held), ("skipped", "fail", held))
    assert not (tmp_path / "out" / "a.mkv").exists()
    assert run(1000) == run(1000) == ("skipped", "pass", "a.mkv")
    assert not (tmp_path / "out" / held).exists()


def test_a_worker_collects_garbage_as_usual_so_that_finished_files_do_not_pile_up():
    pool = local.LocalPool(1, 1, None, [])
    try:
        objects_between_collections, *_ = pool.submit(gc.get_threshold, (), False).result()
    finally:
        pool.close()
    assert 0 < objects_between_collections <= 2000  # Python's own default is 700, or 2,000 from 3.13.
