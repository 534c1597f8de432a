"""Turning a tier into standard splats, with an object's transform and colour baked in."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.fit.rows import splats_of
from budgeted_gs.formats.turning import sh_transform
from budgeted_gs.splats import Capture, CaptureInfo, Splats, Vector
from budgeted_gs.tree.ordering import splat_rows
from budgeted_kernels.fit.tiers import cap_opacities, transform_shapes


@dataclass(frozen=True, eq=False)
class Baked:
    """A `Capture`."""

    source: Capture
    up: Vector | None
    transform: np.ndarray | None = None
    colour_matrix: np.ndarray | None = None
    pads_sh: bool = False  # degrees 1 and 2 become 3
    name: str = "tier"
    notes: list[str] = field(default_factory=list)

    @property
    def info(self) -> CaptureInfo:
        """The world's coordinates have no georeference."""
        info = replace(
            self.source.info, up=self.up, is_tier=True, sh_degree=self.degree_for(self.source.info.sh_degree)
        )
        if self.transform is None:
            return info
        up = None if info.up is None else self.transform[:3, :3] @ info.up
        return replace(
            info,
            origin=(0.0, 0.0, 0.0),
            epsg=None,
            up=None if up is None else tuple((up / np.linalg.norm(up)).tolist()),
        )

    def degree_for(self, degree: int) -> int:
        return 3 if degree and self.pads_sh else degree

    def batches(self) -> Iterator[Splats]:
        return map(self._bake, self.source.batches())

    def _bake(self, splats: Splats) -> Splats:
        missing = (self.degree_for(splats.sh_degree) + 1) ** 2 - splats.sh.shape[1]
        splats = replace(splats, sh=np.pad(splats.sh, [(0, 0), (0, missing), (0, 0)])) if missing else splats
        rows = splat_rows(splats)
        cpu_device().launch(cap_opacities, len(rows), rows)
        if self.transform is not None:
            linear, shift = self.transform[:3, :3], self.transform[:3, 3]
            cpu_device().launch(transform_shapes, len(rows), rows, np.ascontiguousarray(linear, np.float32))
            sh = sh_transform(linear, splats.sh_degree).astype(np.float32) @ splats.sh
            splats = replace(splats_of(rows), positions=splats.positions @ linear.T + shift, sh=sh)
        else:
            splats = splats_of(rows)
        return splats if self.colour_matrix is None else splats.graded(self.colour_matrix)
