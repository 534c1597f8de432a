import os
import subprocess
import sys
import time
from dataclasses import make_dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from budgeted_gs.demo.city import City
from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.progress import silent
from budgeted_gs.service import calls, previews, shared_memory
from budgeted_gs.service.client import Worker, WorkerStoppedError
from budgeted_gs.service.install import Installation
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.library import Placement, Recipe
from budgeted_gs.service.payloads import plain_camera
from budgeted_gs.service.previews import ViewportView, next_coarseness


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def process_of(pid):
    """On Windows, an environment's python.exe only starts the real one."""
    process = psutil.Process(pid)
    return [process, *process.children()][-1] if sys.platform == "win32" else process


def view_of(backend, city, frame=0, size=(160, 90), **options):
    recipe = Recipe(str(city))
    instance = Placement(recipe).instance(backend.library.require(recipe, silent)["tree"])
    camera = City(40_000).camera_path(10, *size)[frame % 10]
    return ViewportView(plain_camera(camera), [instance], {"rasterizer": "cpu", "memory": None}, c=1.0, **options)


def at_rest(backend, view):
    backend.previews.want("viewport", view)
    until(lambda: not backend.previews.busy)
    return backend.previews.picture("viewport")


@pytest.fixture(scope="module")
def big_city(tmp_path_factory):
    capture, path = City(600_000, sh_degree=0), tmp_path_factory.mktemp("big") / "big.ply"
    write_ply(path, capture.batches(), capture.info)
    return path


def test_the_client_needs_nothing_but_numpy():
    code = "import sys, budgeted_gs.service.backend, budgeted_gs.service.install; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    foreign = {name.split(".")[0] for name in loaded if not name.startswith("_")} - sys.stdlib_module_names
    assert foreign == {"numpy", "budgeted_gs", "budgeted_kernels"}


@pytest.mark.parametrize(
    ("operation", "arguments", "message"),
    [
        ("SurveyCapture", {"path": "/no/such/file.ply"}, "file.ply"),
        ("SurveyCapture", {"wrong": 1}, "TypeError"),
        ("__import__", {}, "no operation"),
        ("os.system", {}, "no operation"),
    ],
)
def test_a_bad_call_is_an_error_and_the_worker_goes_on(backend, city, operation, arguments, message):
    backend.errands.call(calls.SurveyCapture(str(city)))
    pid = backend.errands.pid
    with pytest.raises(BudgetedError, match=message):
        backend.errands.call(make_dataclass(operation, arguments)(**arguments))
    assert backend.errands.pid == pid


def test_a_python_without_the_backend_says_so(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(WorkerStoppedError, match="No module named 'budgeted_gs'"):
        Worker(str(Installation(tmp_path, tmp_path).python)).call(calls.MeasureCache())
    with pytest.raises(BudgetedError, match="cannot be started"):
        Worker(str(tmp_path / "absent")).call(calls.MeasureCache())


def test_a_module_beside_a_blend_file_is_never_imported(tmp_path, monkeypatch, city):
    (tmp_path / "numpy.py").write_text("raise SystemExit('planted')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker = Worker(sys.executable)
    assert worker.call(calls.SurveyCapture(str(city)))["splats"] > 0
    worker.close()


def test_an_idle_worker_leaves_and_comes_back(city):
    worker = Worker(sys.executable, idle_seconds=0.2)
    worker.call(calls.SurveyCapture(str(city)))
    pid = worker.pid
    until(lambda: not psutil.pid_exists(pid))
    assert worker.call(calls.SurveyCapture(str(city)))["splats"] > 0
    worker.close()


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_a_stopped_build_leaves_no_tree_and_can_be_run_again(backend, big_city, how):
    before = backend.building.call(calls.ClearCache())["bytes"]
    job = backend.library.request(Recipe(str(big_city)))
    until(lambda: job.done > 0)
    job.cancel() if how == "cancel" else process_of(backend.building.pid).kill()
    with pytest.raises(CancelledError if how == "cancel" else WorkerStoppedError):
        job.wait()
    assert backend.building.call(calls.MeasureCache())["bytes"] == before
    assert Path(backend.library.require(Recipe(str(big_city)), silent)["tree"]).exists()
    backend.library.forget_all()


def test_a_killed_export_leaves_only_whole_files_and_can_be_run_again(backend, city, tmp_path):
    def export(progress):
        (tree,) = backend.library.exact_instances([Placement(Recipe(str(city)))], silent)
        cameras = list(map(plain_camera, City(40_000).camera_path(24, 160, 90)))
        views, renderer = {"views": cameras, "seen_from": "auto", "up": None}, {"rasterizer": "auto", "memory": None}
        options = {"preset": "quick", "overwrite": True, "report": False}
        call = calls.ExportTiers(
            tree, str(city), views, renderer, ["50%", "10%"], str(tmp_path), options, [], None, np.eye(3)
        )
        return backend.exporting.call(call, progress)

    job = Job("Exporting", export)
    until(lambda: job.done > 0)
    process_of(backend.exporting.pid).kill()
    with pytest.raises(WorkerStoppedError, match=r"killed|stopped with status"):
        job.wait()
    survivors = {path: path.stat().st_size for path in tmp_path.glob("*.ply")}
    whole = {Path(tier["path"]): tier["bytes"] for tier in export(silent)["tiers"]}
    assert len(whole) == 2 and survivors.items() <= whole.items()


def test_frames_flow_while_a_tree_builds(backend, city, big_city):
    backend.building.call(calls.ClearCache())
    view = view_of(backend, city)
    at_rest(backend, view)
    job = backend.library.request(Recipe(str(big_city)))
    until(lambda: job.done > 0)
    assert backend.previews.draw_now(view).status["splats"] > 0
    assert not job.finished
    job.cancel()


def test_a_viewport_is_coarse_while_it_moves_and_then_sharp(backend, city):
    moving = view_of(backend, city, frame=1, frame_rate=1e6)
    backend.previews.want("viewport", moving)
    first = until(lambda: (picture := backend.previews.picture("viewport")) and picture.view == moving and picture)
    rested = at_rest(backend, moving)
    assert first.camera.width < rested.camera.width == 160
    assert rested.final and rested.status["c"] == 1
    assert backend.previews.want("viewport", view_of(backend, city, frame=1, frame_rate=1e6)) is rested
    assert not backend.previews.busy
    assert (np.abs(rested.colour) >= np.finfo(np.float32).tiny).all() and np.isfinite(rested.colour).all()


@pytest.mark.parametrize("least_scale", [0.25, 0.5, 1.0])
def test_a_moving_viewport_keeps_its_least_quality_however_slow(backend, city, least_scale):
    for frame in [0, 1] * 6:
        moving = view_of(backend, city, frame=frame, frame_rate=1e6, least_scale=least_scale)
        backend.previews.want("viewport", moving)
        picture = until(
            lambda moving=moving: (one := backend.previews.picture("viewport")) and one.view == moving and one
        )
        assert picture.camera.width >= 160 * least_scale
        assert picture.status["splats"] > 0.9 * picture.camera.width * picture.camera.height or picture.status["c"] == 1


@pytest.mark.parametrize("full_frame_seconds", [0.01, 0.1, 1.0])
def test_coarseness_settles_on_the_frame_rate(full_frame_seconds):
    coarseness = 2.0
    for _ in range(8):
        coarseness = next_coarseness(coarseness, full_frame_seconds / coarseness**2, 30, 0.1)
    share = full_frame_seconds / coarseness**2 * 30
    assert share < 1.1 and (coarseness == 1 or share > 0.7)


def test_the_viewport_recovers_from_a_kill_in_mid_frame_and_says_so(backend, city):
    at_rest(backend, view_of(backend, city, frame=2))
    process = process_of(backend.drawing.pid)
    process.suspend()
    view = view_of(backend, city, frame=3)
    backend.previews.want("viewport", view)
    time.sleep(0.2)
    process.kill()
    assert at_rest(backend, view).view == view
    assert isinstance(backend.previews.error, WorkerStoppedError)


def test_a_cached_tree_that_is_damaged_in_use_is_rebuilt(backend, city):
    before = backend.previews.draw_now(view_of(backend, city, frame=4))
    view = view_of(backend, city, frame=5)
    tree = Path(view.instances[0]["tree"])
    os.truncate(tree, tree.stat().st_size // 2)
    at_rest(backend, view)
    assert backend.library.known(Recipe(str(city))) is None
    assert np.array_equal(at_rest(backend, view_of(backend, city, frame=4)).depth, before.depth)


def test_thousands_of_frames_leak_nothing(backend, tmp_path):
    town = City(6000)  # two pages, and one above them
    write_ply(path := tmp_path / "town.ply", town.batches(), town.info)
    views = [view_of(backend, path, frame, size=(32, 18), max_splats=200) for frame in range(10)]

    def use_after(frames):
        for frame in range(frames):
            backend.previews.draw_now(views[frame % 10])
        both = psutil.Process(), process_of(backend.drawing.pid)
        files = [one.num_handles() if sys.platform == "win32" else one.num_fds() for one in both]
        return np.column_stack([[one.memory_info().rss for one in both], files, [one.num_threads() for one in both]])

    before = use_after(2000)
    growth = use_after(int(os.environ.get("BUDGETED_GS_SOAK_FRAMES", 1000))) - before  # an hour's worth is 86,400
    assert growth[:, 0].max() < 1_000_000 and growth[:, 1].max() <= 0
    assert growth[:, 2].max() <= os.cpu_count()  # the kernels' pool starts a thread whenever it first finds none idle


def test_a_killed_blender_leaves_no_worker_and_no_shared_memory(big_city, tmp_path):
    code = """
import sys
from budgeted_gs.service.calls import LoadTree
from budgeted_gs.service.client import Worker
worker = Worker(sys.executable)
def progress(stage, done):
    if done > 0:
        print(worker.pid, flush=True)
worker.call(LoadTree(sys.argv[1]), progress)
"""
    environment = {**os.environ, "BUDGETED_GS_CACHE": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code, big_city], stdout=subprocess.PIPE, env=environment) as blender:
        worker = process_of(int(blender.stdout.readline()))
        if sys.platform == "linux":
            shared = [area.path for area in worker.memory_maps() if area.size == shared_memory.SIZE]
            assert shared and not any(Path(path).exists() for path in shared)
        blender.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 30)
    assert not list(tmp_path.rglob("*.factree"))


def test_a_bug_in_a_job_becomes_its_error():
    with pytest.raises(BudgetedError, match="Dividing failed: ZeroDivisionError"):
        Job("Dividing", lambda progress: 1 / 0).wait()


def test_a_view_that_moves_slowly_on_a_busy_machine_is_not_taken_to_rest(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(previews, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    stream = previews._Stream(None, changed_at=0)
    for gap, wait in (5, 0.2), (0.01, 0.2), (0.3, 0.6), (2, 0.2):
        clock[0] += gap
        stream.change(None)
        assert stream.rests_at - clock[0] == pytest.approx(wait)
