"""Drawing a moving viewport from an earlier frame's cut, which spares it the occlusion pass and the ranking.

Only the CPU does so. A GPU ranks quickly, and plays all of its last frame again: see `steady`.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.render.planning import Plan
from budgeted_gs.render.steady import all_but_pose
from budgeted_gs.scene import FrameRequest

MARGIN = 0.1  # of the frame, on each side: a moving view is planned this much wider than it is drawn
_LONGEST_STEP = 0.15  # of the distance to what is near
_NEAR_PERCENTILE = 5


def widened(camera: Camera) -> Camera:
    x, y = round(MARGIN * camera.width), round(MARGIN * camera.height)
    return replace(camera, width=camera.width + 2 * x, height=camera.height + 2 * y, cx=camera.cx + x, cy=camera.cy + y)


@dataclass(frozen=True, eq=False)
class KeptPlan:
    plan: Plan  # for a widened camera
    key: Hashable
    depths: tuple[float, float]  # of what was near, and of what was far

    @staticmethod
    def of(plan: Plan, request: FrameRequest, depth: np.ndarray) -> "KeptPlan | None":
        """`depth` is the frame's that was drawn with the plan."""
        sample = depth[::4, ::4]
        if not (plan.settled and np.isfinite(sample).any()):
            return None
        near, far = np.percentile(sample[np.isfinite(sample)], [_NEAR_PERCENTILE, 100]).tolist()
        return KeptPlan(plan, all_but_pose(request), (near, far))

    def serves(self, request: FrameRequest) -> bool:
        """Whether only the camera has moved, and so little that it sees nothing that the plan left out."""
        camera, planned = request.camera, self.plan.views[0].view.camera
        to_planned, is_perspective = planned.world_to_camera @ camera.camera_to_world, camera.model == "perspective"
        if is_perspective and np.linalg.norm(to_planned[:3, 3]) > _LONGEST_STEP * self.depths[0]:
            return False
        x, y, z = np.reshape(np.meshgrid([0, camera.width], [0, camera.height], self.depths), (3, -1))
        spread = z if is_perspective else 1
        corners = (x - camera.cx) / camera.fx * spread, (y - camera.cy) / camera.fy * spread, z, np.ones_like(z)
        x, y, z = to_planned[:3] @ corners
        spread = z if is_perspective else 1
        across, down = planned.fx * x + planned.cx * spread, planned.fy * y + planned.cy * spread
        inside = (across >= 0) & (across <= planned.width * spread) & (down >= 0) & (down <= planned.height * spread)
        return bool(inside.all()) and self.key == all_but_pose(request)
