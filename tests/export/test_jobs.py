"""Stopping an export and going on, and running one on real worker processes."""

import importlib
import logging
import sys

import psutil
import pytest

from budgeted_gs.cli import main
from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.export import ExportOptions, cluster, export_tiers, regions, tiling
from budgeted_gs.export.jobs import Task

pytestmark = pytest.mark.usefixtures("small_views")

BUDGETS = ["100%", "20%"]
OPTIONS = {"format": "3d-tiles", "report": False, "rasterizer": "cpu", "name": "ball"}
QUIET = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": logging.CRITICAL,
    "threads_per_worker": 1,
}


@pytest.fixture(autouse=True)
def small_regions(monkeypatch):
    monkeypatch.setattr(regions, "MOST_SPLATS", 3000)
    monkeypatch.setattr(tiling, "_TILE_SPLATS", 200)


@pytest.fixture
def done_here(monkeypatch):
    """The names of the jobs that this process finishes."""
    names, run = [], Task.__call__

    def watched(task, *progress):
        run(task, *progress)
        names.append("/".join(task.folder.parts[-3:]))

    monkeypatch.setattr(Task, "__call__", watched)
    return names


def export(tree, directory, progress=lambda stage, done: None, budgets=BUDGETS, **options):
    return export_tiers(tree, budgets, directory, ExportOptions(**OPTIONS | options), progress=progress)


def files_in(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def expected(ball, tmp_path_factory, small_views, small_regions):
    """The files of one process that is never stopped."""
    folder = tmp_path_factory.getbasetemp() / "never-stopped"
    if not folder.exists():
        assert export(ball, folder).tiers[1].refined
    return files_in(folder)


def stopping_at(names, done_here):
    def progress(stage, done):
        if any(name in job for name in names for job in done_here[-1:]):
            raise CancelledError

    return progress


def test_a_stopped_export_goes_on_from_its_finished_jobs(ball, tmp_path, expected, done_here, monkeypatch):
    for last in "survey-1", "tier-100pct/.tiles/0-1", "refined-2400-1-72-2":
        with pytest.raises(CancelledError):
            export(ball, tmp_path, stopping_at([last], done_here))
        assert last in done_here[-1] and len(list(tmp_path.glob("ball-unfinished-*"))) == 1
        done_here.append(f"{len(done_here)} stopped")
        monkeypatch.setattr(regions, "MOST_SPLATS", 6_000_000)  # as if more memory were free now
    export(ball, tmp_path)
    assert len(set(done_here)) == len(done_here)
    assert files_in(tmp_path) == expected


def test_another_export_takes_nothing_from_a_stopped_one(ball, tmp_path, done_here):
    with pytest.raises(CancelledError):
        export(ball, tmp_path, stopping_at(["survey-1"], done_here))
    export(ball, tmp_path, budgets=["20%"], format="ply", preset="quick")
    assert sum("survey-0" in job for job in done_here) == 2
    assert len(list(tmp_path.glob("ball-unfinished-*"))) == 1


def test_an_export_opens_no_port_unless_it_is_given_a_cluster(ball, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    process, ports = psutil.Process(), set()
    before = set(process.net_connections())

    def look(stage, done):
        if stage == "Merging":
            ports.update(process.net_connections())

    export(ball, tmp_path, look, ["5%"], format="ply", preset="quick")
    assert ports <= before
    with pytest.raises(BudgetedError, match=r'needs Dask.*"\.\[cluster\]"'):
        export(ball, tmp_path, cluster="local")


def test_a_cluster_that_loses_a_worker_writes_the_files_of_one_process(ball, tmp_path, expected):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, **QUIET) as scheduler:
        workers, killed = {nanny.pid for nanny in scheduler.workers.values()}, []

        def kill_one_at_work(stage, done):
            for pid in () if killed else workers:
                if any(tmp_path.glob(f"*/views-0/.*.{pid}-*.partial")):
                    psutil.Process(pid).kill()
                    return killed.append(pid)

        export(ball, tmp_path, kill_one_at_work, cluster=scheduler.scheduler_address)
    assert killed and files_in(tmp_path) == expected


def test_a_worker_that_cannot_read_its_job_fails_the_export():
    from distributed import Client, LocalCluster

    class OfAnotherBuild:
        def __reduce__(self):
            return importlib.import_module, ("a_module_of_another_build",)

    failing = pytest.raises(BudgetedError, match=r"The cluster failed: .*a_module_of_another_build")
    with LocalCluster(n_workers=1, **QUIET) as workers, Client(workers) as client, failing:
        cluster._run(client, [OfAnotherBuild()], lambda done: None)


def test_the_command_starts_a_local_cluster_and_stops_it(ball, tmp_path, done_here):
    words = ["export", str(ball.path), "--budget", "100%", "--format", "3d-tiles", "--no-report", "-o"]
    assert main([*words, str(tmp_path / "shared"), "--cluster", "local"]) == 0
    assert not any("tiles/0-" in job for job in done_here)
    assert not [child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())]
    assert main([*words, str(tmp_path / "alone")]) == 0
    assert files_in(tmp_path / "shared") == files_in(tmp_path / "alone")


def test_an_address_that_is_no_scheduler_is_named(ball, tmp_path):
    with pytest.raises(BudgetedError, match="No Dask scheduler answers at nonsense:"):
        export(ball, tmp_path, cluster="nonsense://127.0.0.1")
    assert not list(tmp_path.iterdir())
