"""Every call that a worker answers: its arguments as fields, and its result as the parameter of `Call`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypedDict, TypeVar

import numpy as np

from budgeted_gs.lighting.terms import Shading, Surroundings, Triangles
from budgeted_gs.progress import Progress
from budgeted_gs.service.payloads import (
    CameraFields,
    Colours,
    Counts,
    CutBudgetFields,
    DataPasses,
    Detail,
    EditedFields,
    EditFields,
    FrameStatus,
    InstanceFields,
    Matrix,
    Moment,
    Occluders,
    RendererSettings,
    TierOptions,
    ViewChoice,
)

if TYPE_CHECKING:
    from budgeted_gs.tree.layout import Method

Result = TypeVar("Result")


class Call(Generic[Result]):
    """`module` names the file in `operations` that answers it."""

    by_name: ClassVar[dict[str, type[Call[Any]]]] = {}
    module: ClassVar[str]
    answer: ClassVar[Callable[[Any, Progress], Any]]

    def __init_subclass__(cls, module: str) -> None:
        super().__init_subclass__()
        cls.module, Call.by_name[cls.__name__] = module, cls

    @classmethod
    def operation(cls, function: Callable[[Self, Progress], Result]) -> Callable[[Self, Progress], Result]:
        """Marks the function that answers this call, which holds it to the call's types."""
        cls.answer = function
        return function


class Survey(TypedDict):
    splats: int
    origin: Sequence[float]
    blocks: list[str]
    up: np.ndarray
    bounds: np.ndarray
    clearing: np.ndarray
    first_view: list[list[float]]
    eye_height: float
    points: np.ndarray
    colours: np.ndarray


@dataclass(frozen=True)
class SurveyCapture(Call[Survey], module="captures"):
    """What it takes to place a capture, and coloured points to show until its tree is built."""

    path: str


class Places(TypedDict):
    places: list[list[list[float]]]  # each an eye and a direction
    walk: list[list[float]]
    eye_height: float


@dataclass(frozen=True)
class FindPlaces(Call[Places], module="captures"):
    """Where to stand, and a way to walk."""

    path: str
    up: list[float]
    crops: Sequence[str]  # as the texts of their edits


@dataclass(frozen=True)
class ReadCameras(Call[list[CameraFields]], module="captures"):
    """In the coordinates of a tree with this origin."""

    path: str
    origin: Sequence[float]


@dataclass(frozen=True)
class WriteDemoCity(Call[list[CameraFields]], module="captures"):
    """Writes the city unless it is there already, and returns a flight over it."""

    path: str
    splats: int
    frames: int


class LoadedTree(TypedDict):
    tree: str
    splats: int
    origin: Sequence[float]
    bounds: Matrix
    mark: str  # of the source's contents, and the same for any copy of it
    notes: list[str]
    blocks: list[str]
    stamps: list[tuple[str, str | None]]  # of each file and folder that the tree depends on, from before it was built


@dataclass(frozen=True)
class LoadTree(Call[LoadedTree], module="trees"):
    """Builds the tree unless it is cached."""

    path: str
    method: Method = "merge"
    parts: Sequence[Sequence[EditFields]] = ()  # what each list leaves of the tree before gets a tree of its own
    as_heat_map: bool = False
    finds_floaters: bool = False  # and caches them
    memory: int | None = None


@dataclass(frozen=True)
class CountSplats(Call[Counts], module="editing"):
    capture: EditedFields


@dataclass(frozen=True)
class FindObject(Call[str], module="editing"):
    """Selections and edits cross as their texts, and places are in the capture's coordinates."""

    capture: EditedFields
    point: Sequence[float]
    up: Sequence[float]
    radius: float | None


@dataclass(frozen=True)
class ResizeSelection(Call[str], module="editing"):
    capture: EditedFields
    selection: str
    grows: bool


@dataclass(frozen=True)
class PatchHole(Call[list[str]], module="editing"):
    capture: EditedFields
    deletion: int  # which of its edits made the hole
    up: Sequence[float]
    renderer: RendererSettings


@dataclass(frozen=True)
class CloneAlong(Call[list[str]], module="editing"):
    capture: EditedFields
    source: Sequence[float]
    stroke: Matrix
    radius: float
    up: Sequence[float]
    renderer: RendererSettings


class ColouredMesh(Triangles):
    colours: np.ndarray  # (vertices, 3), display-encoded


@dataclass(frozen=True)
class FuseSurface(Call[ColouredMesh], module="surfaces"):
    """In the world. It has no triangles if nothing is solid."""

    instances: list[InstanceFields]
    renderer: RendererSettings
    foci: np.ndarray  # (n, 2, 3): boxes where it is fine
    resolution: int  # cells along a capture's longest side, far from them


class FallingMesh(Triangles):
    up: np.ndarray | None  # the direction to turn square to the ground


@dataclass(frozen=True)
class DropToGround(Call[list[np.ndarray | None]], module="surfaces"):
    """The (4, 4) move that sets each mesh down, or None where there is no ground."""

    instances: list[InstanceFields]
    renderer: RendererSettings
    meshes: list[FallingMesh]


class CacheSize(TypedDict):
    folder: str
    bytes: int
    limit: int


class MeasureCache(Call[CacheSize], module="trees"):
    """Of the trees on disk."""


class ClearCache(Call[CacheSize], module="trees"):
    """What another Blender or a render has open stays."""


@dataclass(frozen=True)
class Wake(Call[None], module="drawing"):
    renderer: RendererSettings


class Preview(TypedDict):
    colour: np.ndarray
    depth: np.ndarray
    status: FrameStatus
    counts: list[Counts] | None  # for each instance, unless some edits were put off


@dataclass(frozen=True)
class DrawPreview(Call[Preview], module="drawing"):
    moment: Moment
    renderer: RendererSettings
    detail: Detail
    colour_by_level: bool = False
    scale: float = 1.0  # of the viewport's resolution
    shading: Shading | None = None
    is_moving: bool = False


class RenderedRegion(TypedDict):
    passes: dict[str, np.ndarray]
    status: FrameStatus


@dataclass(frozen=True)
class RenderRegion(Call[RenderedRegion], module="frames"):
    """The passes of a region, in linear light and bottom row first, averaged over the shutter's `moments`.

    With `occluders` there are more. `Front` is what lies before the meshes, and `Shadow` is the `shading`, which the
    compositor is left to multiply `Combined` by. `Free Depth` is the capture's depth wherever no mesh is, and 0
    elsewhere, for hair, volumes and whatever else has no triangles.
    """

    moments: list[Moment]
    renderer: RendererSettings
    detail: Detail
    region: Sequence[int]
    neighbours: Sequence[tuple[int, CameraFields]]
    supersampling: int
    backdrop: Sequence[float] | None
    colours: Colours
    occluders: Occluders | None = None
    shading: Shading | None = None
    moved_casters: Sequence[Sequence[np.ndarray]] = ()  # the casters' transforms at each moment
    passes: DataPasses | None = None


class LightTextures(TypedDict):
    """The files are EXRs of linear light."""

    probes: str  # their panoramas over the world, one below another, with distance in place of alpha
    sky: str  # a panorama to put over the world
    glass: str | None
    surface_colours: np.ndarray


class MeshLight(TypedDict):
    surroundings: Surroundings
    surface_key: str
    textures: LightTextures | None


@dataclass(frozen=True)
class LightMeshes(Call[MeshLight], module="lighting"):
    """Finds the surface and the light around some meshes. With a `folder`, it writes textures there to light them."""

    moment: Moment
    renderer: RendererSettings
    detail: Detail
    colours: Colours
    boxes: np.ndarray  # (meshes, 2, 3)
    families: np.ndarray  # a number for each box, the same for meshes under one parent
    world: str | Sequence[float]  # a panorama's file, or one colour
    shading: Shading
    width: int  # of the panoramas: a multiple of 128
    surface_glows: bool  # whether the engine takes light from it
    glass: Sequence[int] | None  # the region of the camera's picture that meshes may refract
    folder: str | None


@dataclass(frozen=True)
class JoinPasses(Call[None], module="multilayer"):
    """Rewrites a multilayer EXR with the captures in the passes of `layer`, and in layers of their own."""

    path: str
    layer: str
    passes: dict[str, str]  # NumPy files of `RenderRegion`'s
    corner: Sequence[int]  # of the render region


PointCloud = dict[str, np.ndarray]
"""The attributes of a Gaussian-splat point cloud, by Blender's names for them."""


@dataclass(frozen=True)
class TakeCut(Call[list[PointCloud]], module="drawing"):
    """A point cloud for each instance."""

    moment: Moment
    renderer: RendererSettings
    detail: Detail
    colour_by_level: bool = False


class CompileKernels(Call[None], module="setup"):
    """Fills the disk cache, so that nothing that Blender asks for waits for a compiler."""


class RasterizerReport(TypedDict):
    name: str
    usable: bool
    detail: str
    ms: float | None


class SelfTest(Call[list[RasterizerReport]], module="setup"):
    """Draws a small scene with each rasterizer."""


class ExportedTier(TypedDict):
    budget: str
    path: str
    splats: int
    bytes: int
    psnr: float | None
    ssim: float | None


class ExportedTiers(TypedDict):
    tiers: list[ExportedTier]
    report: str | None
    page: str | None
    notes: list[str]
    transform: Matrix | None  # from the capture's coordinates to theirs


@dataclass(frozen=True)
class ExportTiers(Call[ExportedTiers], module="tiers"):
    capture: EditedFields
    source: str  # the capture that the tree was built from
    view_choice: ViewChoice
    renderer: RendererSettings
    budgets: Sequence[str | CutBudgetFields]
    directory: str
    options: TierOptions
    sources: Sequence[str]  # captures that are never replaced
    transform: Matrix | None
    colour_matrix: Matrix
    place: str = ""
    opening_camera: CameraFields | None = None


class Suggestion(TypedDict):
    psnr: float
    budget: int | None  # the least that reaches `psnr`, if any does
    knee: int
    knee_is_clear: bool


@dataclass(frozen=True)
class SuggestBudget(Call[Suggestion], module="tiers"):
    capture: EditedFields
    source: str
    view_choice: ViewChoice
    renderer: RendererSettings
    psnr: float


class TrainedCapture(TypedDict):
    path: str
    splats: int
    psnr: float  # on the held-out photos
    notes: list[str]


@dataclass(frozen=True)
class Train(Call[TrainedCapture], module="tiers"):
    dataset: str
    budget: int | None
    output: str
    sh_degree: int
    steps: int | None
    overwrite: bool
    rasterizer: str
