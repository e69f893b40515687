"""One definition of each option serves Python, the command line and job files."""

import json
import pickle
import re
from fractions import Fraction
from typing import get_args

import numpy as np
import pytest
from typer.testing import CliRunner

import hdrtv
from hdrtv import options
from hdrtv.cli.main import make_app
from hdrtv.color.spec import Matrix, Primaries, Transfer
from hdrtv.media.write.codecs import CODECS
from hdrtv.options import Reading
from hdrtv.schema import as_flag, choices_of
from tests.conftest import ROOM_SDR, ROOT
from tests.tools import ffmpeg

CALLS = {
    "convert": lambda out, **given: hdrtv.convert(ROOM_SDR, out / "o.mkv", **given),
    "batch": lambda out, **given: hdrtv.run_batch(ROOM_SDR, out / "o", **given),
    "preview": lambda out, **given: hdrtv.preview(ROOM_SDR, out / "o.png", **given),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"peek": 900}, "unknown option 'peek'; the options are model, look, peak"),
        ({"peak": "high"}, "--peak must be a number, not 'high'"),
        ({"peak": True}, "--peak must be a number, not True"),
        ({"peak": None}, "--peak must be a number, not None"),
        ({"peak": 50}, "--peak must be from 100 to 10000, not 50"),
        ({"lossless": "no"}, "--lossless must be true or false, not 'no'"),
        ({"codec": 5}, "--codec must be one of hevc, av1, h264, prores, prores4444, dnxhr, ffv1, not 5"),
        ({"model": 5}, "--model must be text, not 5"),
        ({"start": [1]}, "--start must be a timecode such as 10:00:01:12; or seconds, MM:SS or HH:MM:SS"),
        ({"start": float("inf")}, "--start must be a timecode"),
        ({"duration": 0}, "--duration must be more than zero"),
        ({"drop": ["video"]}, "--drop must be audio, subtitles, captions or a track's number"),
        ({"engine": "cpu", "device": "cuda"}, "--engine cpu cannot run on --device cuda"),
    ],
)
def test_a_wrong_keyword_or_value_is_a_setting_error(tmp_path, call, given, message):
    with pytest.raises(hdrtv.SettingError, match=re.escape(message)):
        CALLS[call](tmp_path, **given)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call",
    [
        lambda: hdrtv.convert(None, "out.mkv"),
        lambda: hdrtv.convert(ROOM_SDR, "out.mkv", report=5),
        lambda: hdrtv.run_batch(ROOM_SDR, "out", workers="2"),
        lambda: hdrtv.preview(ROOM_SDR, "out.png", frames=2.5),
        lambda: hdrtv.audit(ROOM_SDR, ROOM_SDR, max_deltae=3),
        lambda: hdrtv.check(5),
    ],
)
def test_the_other_arguments_are_checked_too(call):
    with pytest.raises(hdrtv.SettingError):
        call()


def test_values_may_be_of_any_natural_type():
    given = {"peak": np.int64(900), "crf": np.float32(20), "preset": "SLOW", "drop": (1, "Audio"), "look": ROOT}
    chosen = options.Options.checked(
        given | {"fps": Fraction(30000, 1001), "start": np.float64(1.5), "duration": "0:2"}
    )
    assert (chosen.peak, chosen.crf, chosen.preset, chosen.dropped) == (900, 20, "slow", ["1", "audio"])
    assert chosen.reading == Reading(
        start=Fraction(3, 2), duration=Fraction(2), fps=Fraction(30000, 1001), output_peak=900
    )
    assert options.Options.checked({"drop": 0}).dropped == ["0"]


def test_the_choices_are_those_that_the_code_has():
    fields = options.Options.model_fields
    assert choices_of(fields["codec"]) == list(CODECS)
    assert choices_of(fields["source_primaries"]) == list(Primaries)
    assert choices_of(fields["source_transfer"]) == list(Transfer)
    assert ["rgb", *choices_of(fields["source_matrix"])] == list(Matrix)
    assert len(get_args(options.Preset)) == 10


@pytest.mark.parametrize(
    ("command", "table", "page"),
    [
        ("convert", options.ConvertOptions, "convert"),
        ("batch", options.RunOptions, "batch"),
        ("batch", options.Options, "convert"),
        ("audit", options.AuditOptions, "quality"),
    ],
)
def test_every_option_is_in_the_help_and_in_the_manual(command, table, page):
    texts = (
        CliRunner().invoke(make_app(command), [command, "--help"]).output,
        (ROOT / "docs" / f"{page}.md").read_text("utf-8"),
    )
    assert [name for name in table.model_fields for text in texts if as_flag(name) not in text] == []


def test_a_flag_wins_over_a_job_file_only_if_it_was_typed(tmp_path):
    (tmp_path / "job.toml").write_text("defaults = {peak = 2000, crf = 30, strength = 0.5, salvage = true}")
    flags = ["--white", "1500", "--strength", "0", "--duration", "0.04", "--workers", "1"]
    run = CliRunner().invoke(
        make_app("batch"), ["batch", *map(str, (tmp_path / "job.toml", ROOM_SDR, tmp_path / "out")), *flags]
    )
    assert run.exit_code == 0, run.output
    used = json.loads(next(tmp_path.rglob("*.convert.json")).read_text())["facts"]["settings"]
    assert [used[name] for name in ("peak", "white", "crf", "strength", "salvage")] == [2000, 1500, 30, 0, True]


def test_notices_are_text_with_a_kind_that_survives_json_and_pickling(convert, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=33x33:d=0.2", "-pix_fmt", "yuv444p", tmp_path / "whole.y4m")
    (tmp_path / "in.y4m").write_bytes((tmp_path / "whole.y4m").read_bytes()[:-9])
    result = convert(tmp_path / "in.y4m", salvage=True, report=tmp_path / "r.json")[1]
    kinds, report = ["assumed", "damage", "changed"], json.loads((tmp_path / "r.json").read_text())
    assert [notice.kind for notice in pickle.loads(pickle.dumps(result.notices))] == kinds == report["notice_kinds"]
    assert report["notices"] == list(result.notices) and report["verdict"] == "warn"
