"""Quick looks at files, which need no tree."""

from pathlib import Path

import numpy as np

from budgeted_gs.body import within
from budgeted_gs.camera import localised
from budgeted_gs.edits import Delete, from_text
from budgeted_gs.formats import cameras
from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.placement.analysis import Analysis
from budgeted_gs.progress import Progress
from budgeted_gs.service import calls
from budgeted_gs.service.payloads import CameraFields, plain_camera


@calls.SurveyCapture.operation
def survey_capture(call: calls.SurveyCapture, progress: Progress) -> calls.Survey:
    progress("Reading", 0.0)
    analysis = Analysis(Path(call.path))
    capture, sample, findings = analysis.capture, analysis.sample, analysis.findings
    shown = sample[within(sample.positions, findings.bounds) & (sample.opacities > 0.1)]
    return {
        "splats": capture.info.splats,
        "origin": capture.info.origin,
        "up": findings.up,
        "bounds": findings.bounds,
        "clearing": findings.clearing,
        "blocks": capture.block_names if isinstance(capture, FileCapture) else [],
        "first_view": findings.first_view.tolist(),
        "eye_height": findings.eye_height,
        "points": shown.positions,
        "colours": np.clip(shown.colours, 0, 1),
    }


@calls.FindPlaces.operation
def find_places(call: calls.FindPlaces, progress: Progress) -> calls.Places:
    progress("Reading", 0.0)
    analysis = Analysis(Path(call.path))
    removed = np.zeros(len(analysis.sample), bool)
    for crop in call.crops:
        removed |= from_text(crop, Delete).selection.weights(analysis.sample) > 0.5
    ground = analysis.ground(np.array(call.up), ~removed)
    return {"places": ground.best_places().tolist(), "walk": ground.walk().tolist(), "eye_height": ground.eye_height}


@calls.ReadCameras.operation
def read_cameras(call: calls.ReadCameras, progress: Progress) -> list[CameraFields]:
    return [plain_camera(camera) for camera in localised(cameras.read_cameras(Path(call.path)), call.origin)]


@calls.WriteDemoCity.operation
def write_demo_city(call: calls.WriteDemoCity, progress: Progress) -> list[CameraFields]:
    from budgeted_gs.demo.city import City
    from budgeted_gs.formats.ply import write_ply

    city = City(call.splats)
    progress("Making the demo city", 0.0)
    if not Path(call.path).exists():
        write_ply(Path(call.path), city.batches(), city.info)
    return [plain_camera(camera) for camera in city.camera_path(call.frames, 1280, 720)]
