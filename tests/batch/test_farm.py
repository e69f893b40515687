"""A real scheduler and two worker processes, all on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import hdrtv
from hdrtv.batch.tasks import worker_mismatch
from hdrtv.kinds.catalog import model_digest
from tests.clips import QUICK, assert_same_video, chunks_in, make_clip, wait_for
from tests.conftest import need

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def farm(folder, secure=(), workers=(DASK, DASK)):
    """As docs/batch.md starts one. Gives its address and its workers."""
    with ExitStack() as stack:

        def launch(*command):
            log = stack.enter_context((folder / "farm.log").open("a"))
            process = stack.enter_context(subprocess.Popen([*command, *LOOPBACK, *secure], stderr=log, cwd=folder))
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        launch(*DASK, "scheduler", "--port", "0", "--scheduler-file", file)
        address = json.loads(wait_for(lambda: file.read_text().strip().endswith("}") and file.read_text()))["address"]
        started = [launch(*each, "worker", address, "--nthreads", "1", "--no-nanny") for each in workers]
        wait_for(lambda: (folder / "farm.log").read_text().count("Registered to") == len(workers))
        yield address, started


def settings(source):
    return QUICK | {"trims": source.parent.parent / "trims.toml"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    (folder / "in").mkdir()
    clip = make_clip(folder / "in" / "a.ts", "-c:v", "libx264", "-g", "25", seconds=9)
    (folder / "trims.toml").write_text("[[trims]]\nstart = 2.5\nend = '00:00:06:07'\nramp = 0.5\nmidtones = 1")
    hdrtv.convert(clip, folder / "plain.mkv", chunk_seconds=0, **settings(clip))
    return clip


def test_a_farm_gives_the_plain_result_though_a_worker_is_killed(source, tmp_path):
    out = tmp_path / "out"
    with farm(tmp_path) as (address, workers):

        def sabotage(progress):
            if chunks_in(out) and workers[0].poll() is None:
                assert not [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
                workers[0].kill()

        result = hdrtv.run_batch(
            source.parent, out, scheduler=address, chunk_seconds=0.3, on_progress=sabotage, **settings(source)
        )
        assert workers[0].poll() is not None
    assert result.counts == {"converted": 1}, result
    assert_same_video(out / "a.mkv", source.parent.parent / "plain.mkv")


def certificate(folder, name):
    need("openssl")
    pem, key = folder / f"{name}.pem", folder / f"{name}.key"
    options = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN={name}".split()
    subprocess.run(["openssl", *options, "-keyout", key, "-out", pem], check=True, capture_output=True)
    return {"tls_ca": pem, "tls_cert": pem, "tls_key": key}


def test_a_farm_with_tls_takes_only_its_own_certificate(source, tmp_path, monkeypatch):
    ours, other = certificate(tmp_path, "farm"), certificate(tmp_path, "other")
    secure = [
        "--protocol",
        "tls",
        "--tls-ca-file",
        ours["tls_ca"],
        "--tls-cert",
        ours["tls_cert"],
        "--tls-key",
        ours["tls_key"],
    ]
    with farm(tmp_path, secure) as (address, _):
        result = hdrtv.run_batch(
            source.parent, tmp_path / "out", scheduler=address, chunk_seconds=2, **ours, **settings(source)
        )
        monkeypatch.setattr("hdrtv.batch.cluster.CONNECT_SECONDS", 1)
        with pytest.raises(hdrtv.EngineError, match="cannot reach the scheduler"):
            hdrtv.run_batch(source.parent, tmp_path / "out", scheduler=address, **other)
    assert address.startswith("tls://") and result.counts == {"converted": 1}
    assert_same_video(tmp_path / "out" / "a.mkv", source.parent.parent / "plain.mkv")


def test_a_worker_of_another_version_is_refused_before_any_work(source, tmp_path):
    older = [sys.executable, "-c", "import hdrtv, dask.cli; hdrtv.__version__ = '0.0.1'; dask.cli.run_cli()"]
    with farm(tmp_path, workers=[older]) as (address, _), pytest.raises(hdrtv.EngineError, match=r"has hdrtv 0\.0\.1"):
        hdrtv.run_batch(source.parent, tmp_path / "out", scheduler=address)
    assert not list((tmp_path / "out").iterdir())


def test_a_worker_with_other_weights_says_so(tmp_path):
    assert worker_mismatch(None, {("kunet-fast", None): model_digest("kunet-fast")}) is None
    assert "other weights" in worker_mismatch(None, {("kunet-fast", None): model_digest("direct")})
    assert "lacks the job's weights" in worker_mismatch(None, {(str(tmp_path / "gone.npz"), None): ""})


@pytest.mark.parametrize("address", ["tcp://192.0.2.1:8786", "farm.invalid:8786", "tcp://127.0.0.1.farm.invalid:8786"])
def test_a_scheduler_beyond_loopback_needs_tls(tmp_path, address):
    with pytest.raises(hdrtv.SettingError, match="needs TLS"):  # A dry run could not connect, even if this passed.
        hdrtv.run_batch(tmp_path, tmp_path / "out", scheduler=address, dry_run=True)
