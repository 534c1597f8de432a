"""Set-up compiles all that importing, drawing and exporting go on to use."""

from dataclasses import replace

import numba
import numpy as np

from budgeted_gs import Crop, FrameRequest, Instance, Renderer, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.device import cpu_device
from budgeted_gs.device.base import kernel_arguments
from budgeted_gs.export import ExportOptions, export_tiers, maker
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.progress import silent
from budgeted_gs.service.calls import CompileKernels
from budgeted_gs.service.operations.setup import compile_kernels
from budgeted_gs.surface.fusing import surface_near


def test_no_kernel_is_first_met_after_set_up(tmp_path, monkeypatch):
    city, launch, met = City(20_000, sh_degree=0), cpu_device().launch, set()
    write_ply(tmp_path / "city.ply", city.batches(), city.info)

    def noting(kernel, count, *arguments, **options):
        if count:
            met.add((kernel.__name__, *map(numba.typeof, kernel_arguments(arguments))))
        launch(kernel, count, *arguments, **options)

    monkeypatch.setattr(cpu_device(), "launch", noting)
    compile_kernels(CompileKernels(), silent)
    compiled = met.copy()

    monkeypatch.setitem(maker.EFFORTS, "standard", maker.Effort(views=4, steps=2))
    with build_tree(open_capture(tmp_path / "city.ply"), tmp_path / "city.factree") as tree:
        renderer, camera = Renderer("cpu"), city.camera_path(1)[0].resized(96, 54)
        instances = [Instance(tree), Instance(tree, crops=[Crop("sphere", np.eye(4) / 50, True)])]
        for model in "perspective", "orthographic":
            request = FrameRequest(replace(camera, model=model), instances, max_splats=5000, colour_by_level=True)
            renderer.preview(request)
            renderer.render(replace(request, stop_depth=np.full((54, 96), 100, np.float32)))
        surface_near(renderer, instances[:1], np.empty((0, 2, 3)), resolution=8)
        export_tiers(tree, ["10%"], tmp_path, ExportOptions(report=False))
    assert {kernel[0] for kernel in met - compiled} == set()
