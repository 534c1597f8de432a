"""Where rays along the axes of a grid meet splats. Lengths are in cells, and rays pass through whole coordinates."""

from budgeted_kernels.datatypes import Array, Array2, Array3, Int, Mask, Real, Work, Writable, Writable3
from budgeted_kernels.language import each, exp2, f32, i32, log2, sqrt
from budgeted_kernels.projection import TWO_LN_2, rotate
from budgeted_kernels.records import Access, Field, Record, Run, Table, Written

# Direction `d` runs along axis `d // 2`, backward if `d` is odd.
DIRECTIONS = 6

BLUR = 0.1  # cells², so that no splat falls between the rays
LEAST_ALPHA = 0.01
WIDEST = 3.0  # σ²: further out, the tails of splats would stand before the surface that they belong to
DENSE_ALPHA = 0.1
GAP = 2.0  # cells with nothing dense, after which a ray that has met a surface can meet another
REACH = 2.5  # cells within which a vertex looks for hits
SOFTNESS = 0.3  # cells²: a hit counts half as much if its squared distance is this much greater
FROM_BEHIND = 0.001  # the weight of a hit whose ray came from the far side


class Hit(Record[Access]):
    point = Run(3)
    colour = Run(3)
    on_ray = Run(3)  # the point on the ray itself
    direction = Field[Real]()
    weight = Field[Real]()


class Ray(Record[Access]):
    cover = Field[Real]()  # 1 less transmittance, since the ray last left a surface
    tint = Run(3)  # premultiplied by that
    last_depth = Field[Real]()  # of the last splat that mattered


class MeanHit(Record[Access]):
    point = Run(3)
    colour = Run(3)


def _covariance(scales: Array2[Real], wxyz: Array2[Real], i: Int, first: Int, second: Int) -> Real:
    w, x, y, z = -wxyz[i, 0], wxyz[i, 1], wxyz[i, 2], wxyz[i, 3]
    a = rotate(w, x, y, z, f32(first == 0), f32(first == 1), f32(first == 2))
    b = rotate(w, x, y, z, f32(second == 0), f32(second == 1), f32(second == 2))
    sx, sy, sz = scales[i, 0], scales[i, 1], scales[i, 2]
    return a[0] * b[0] * sx * sx + a[1] * b[1] * sy * sy + a[2] * b[2] * sz * sz


def find_covariances(work: Work, scales: Array2[Real], wxyz: Array2[Real], covariances: Writable3[Real]) -> None:
    for i in each(work):
        for first in range(3):
            for second in range(3):
                covariances[i, first, second] = _covariance(scales, wxyz, i, first, second)


def _blend(ray: Ray[Written], depth: Real, alpha: Real, half_life: Real, colours: Array2[Real], i: Int) -> Mask:
    """Whether this splat takes the ray's transmittance through one half.

    Over `half_life` a ray forgets half its cover, so that what it only grazes never adds up to a surface.
    """
    travelled = max(depth - ray.last_depth, 0.0)
    if ray.cover >= 0.5 and travelled <= GAP:
        if alpha > DENSE_ALPHA:
            ray.last_depth += travelled
        return False
    kept = exp2(-travelled / half_life) * f32(ray.cover < 0.5)
    cover, ray.last_depth = kept * ray.cover, ray.last_depth + travelled
    share = alpha * (1.0 - cover)
    ray.cover = cover + share
    for channel in range(3):
        ray.tint[channel] = kept * ray.tint[channel] + share * colours[i, channel]
    return cover + share >= 0.5


def cast_rays(
    work: Work,
    centres: Array2[Real],
    covariances: Array3[Real],
    opacities: Array[Real],
    colours: Array2[Real],
    orders: Array2[Int],
    half_life: Real,
    side: Int,
    rays: Table[Ray[Written]],
    hits: Table[Hit[Written]],
    counts: Writable[Int],
) -> None:
    """Blends the splats in each direction, as a frame does, but goes on past a surface to those behind it.

    A hit is the likeliest point of its splat, given the ray. That lies in a flat splat's plane at any angle. Each
    direction has `side` by `side` of the `rays`, and an equal share of the rows of `hits`.
    """
    count, room = len(centres), len(hits) // DIRECTIONS
    for d in each(work):
        w = d // 2
        u, v = (w + 1) % 3, (w + 2) % 3
        for place in range(count):
            i = orders[w, place if d % 2 == 0 else count - 1 - place]
            uu, uv, vv = covariances[i, u, u], covariances[i, u, v], covariances[i, v, v]
            sharp = max(uu * vv - uv * uv, 0.0)
            blurred = sharp + BLUR * (uu + vv + BLUR)
            opacity = opacities[i] * sqrt(sharp / blurred)
            if opacity > LEAST_ALPHA:
                level = min(TWO_LN_2 * log2(opacity / LEAST_ALPHA), WIDEST)
                reach_u, reach_v = sqrt(level * (uu + BLUR)), sqrt(level * (vv + BLUR))
                cu, cv = centres[i, u], centres[i, v]
                for p in range(i32(max(cu - reach_u + 1.0, 0.0)), i32(min(cu + reach_u + 1.0, f32(side)))):
                    for q in range(i32(max(cv - reach_v + 1.0, 0.0)), i32(min(cv + reach_v + 1.0, f32(side)))):
                        du, dv = f32(p) - cu, f32(q) - cv
                        a, b = ((vv + BLUR) * du - uv * dv) / blurred, ((uu + BLUR) * dv - uv * du) / blurred
                        along = centres[i, w] + covariances[i, w, u] * a + covariances[i, w, v] * b
                        if a * du + b * dv < level and along >= 0.0 and along < f32(side - 1):
                            alpha = min(opacity * exp2(-(a * du + b * dv) / TWO_LN_2), 0.999)
                            row, ray = counts[d], rays[(d * side + p) * side + q]
                            if (
                                _blend(ray, along if d % 2 == 0 else f32(side) - along, alpha, half_life, colours, i)
                                and row < room
                            ):
                                hit, counts[d] = hits[d * room + row], row + 1
                                hit.on_ray[u], hit.on_ray[v] = f32(p), f32(q)
                                hit.point[u] = f32(p) - BLUR * a
                                hit.point[v] = f32(q) - BLUR * b
                                hit.point[w] = hit.on_ray[w] = along
                                hit.direction = f32(d)
                                for channel in range(3):
                                    hit.colour[channel] = ray.tint[channel] / ray.cover


def _cells_near(x: Real, side: Int) -> tuple[Int, Int]:
    return i32(min(max(x - REACH + 0.5, 0.0), f32(side))), i32(max(min(x + REACH + 0.5, f32(side)), 0.0))


def settle(
    work: Work, vertices: Array2[Real], hits: Table[Hit], starts: Array[Int], side: Int, means: Table[MeanHit[Written]]
) -> None:
    """The mean point and colour of the nearest hits that were seen from each vertex's side, or NaN if none is near.

    `hits` are in the order of their cells, and `starts` is the first row of each cell.
    """
    for i in each(work):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        (x0, x1), (y0, y1), (z0, z1) = _cells_near(x, side), _cells_near(y, side), _cells_near(z, side)
        total, mean = 0.0, means[i]
        for p in range(x0, x1):
            for q in range(y0, y1):
                for row in range(starts[(p * side + q) * side + z0], starts[(p * side + q) * side + z1]):
                    hit = hits[row]
                    offset = hit.point[0] - x, hit.point[1] - y, hit.point[2] - z
                    d = i32(hit.direction)
                    ahead = offset[d // 2] * f32(1 - 2 * (d % 2))
                    square = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2]
                    weight = hit.weight * exp2(-square / SOFTNESS) * min(max(2.0 * ahead, FROM_BEHIND), 1.0)
                    total += weight
                    for k in range(3):
                        mean.point[k] += weight * hit.point[k]
                        mean.colour[k] += weight * hit.colour[k]
        for k in range(3):
            mean.point[k] /= total
            mean.colour[k] /= total
