"""Writing nodes in the layout of `nodes`, and ordering a page from coarse to fine."""

from budgeted_kernels.datatypes import (
    Array,
    Array2,
    Int,
    Long,
    Quaternion,
    Real,
    Symmetric,
    Vector,
    Work,
    Writable,
    Writable2,
    Writable3,
)
from budgeted_kernels.language import (
    each,
    each_strip,
    float_bits,
    i32,
    i64,
    magnitude,
    mask_bits,
    maximum,
    minimum,
    pick,
    spread_out,
    sqrt,
    strip_from,
    strip_of,
    trailing_zeros,
    where,
    without_lowest,
)
from budgeted_kernels.merging import FAN_OUT, PAGE
from budgeted_kernels.moments import (
    OPACITY_MAX,
    SWELLING,
    Moments,
    SplatRow,
    mean_areas,
    splat_reach,
    stored_opacity,
    trace,
)
from budgeted_kernels.nodes import (
    CHUNK,
    DC_STEPS,
    DILATED_OPACITIES,
    GREEN_BLUE,
    IN_UPPER_PAGE,
    LARGEST_CODE,
    LINK_BITS,
    NO_PARENT,
    OPACITY_RED,
    PARENT_SCALE_X,
    ROTATION_STEPS,
    ROTATION_W_X,
    ROTATION_Y_Z,
    SCALE_Y_Z,
    SH_START,
    SIZE_REACH,
    halves,
    high,
    low,
    magnitude_code,
    magnitude_of,
    rounded,
)
from budgeted_kernels.records import Table

# In `parents`, for nodes that have none.
UNSTORED = -1  # an unused row, or a root that an upper page will hold
TOP = -2

UNUSED_KEY = 1 << 60


def jacobi_step(c: Symmetric, q: Quaternion) -> tuple[Symmetric, Quaternion]:
    """Turns about z to clear xy, then renames the axes in a cycle, so that three steps make one sweep."""
    xx, xy, xz, yy, yz, zz = c
    gap = xx - yy
    xy = where(magnitude(xy) > 1e-9, xy, 0.0)  # or a strip's finished places would turn on into slow denormals
    tangent = where(gap >= 0.0, xy, -xy) * 2.0 / (magnitude(gap) + sqrt(gap * gap + 4.0 * xy * xy) + 1e-12)
    cosine = 1.0 / sqrt(1.0 + tangent * tangent)
    sine, half_cosine = tangent * cosine, sqrt(0.5 + 0.5 * cosine)
    half_sine = 0.5 * sine / half_cosine
    w, x, y, z = q
    return (
        (yy - tangent * xy, cosine * yz - sine * xz, 0.0 * xy, zz, cosine * xz + sine * yz, xx + tangent * xy),
        (
            w * half_cosine - z * half_sine,
            y * half_cosine - x * half_sine,
            z * half_cosine + w * half_sine,
            x * half_cosine + y * half_sine,
        ),
    )


def principal_axes(covariance: Symmetric) -> tuple[Vector, Quaternion]:
    """Strip-wise. The variances along them, and the rotation that gives them."""
    total = trace(covariance) + 1e-30
    unit = 1.0 / total
    c = (
        covariance[0] * unit,
        covariance[1] * unit,
        covariance[2] * unit,
        covariance[3] * unit,
        covariance[4] * unit,
        covariance[5] * unit,
    )
    q = 1.0 + 0.0 * unit, 0.0 * unit, 0.0 * unit, 0.0 * unit  # strips, if the covariance is
    for _ in range(6):
        if mask_bits(strip_of(0.0) + magnitude(c[1]) + magnitude(c[2]) + magnitude(c[4]) > 2e-5) == 0:
            break
        for _axis in range(3):
            c, q = jacobi_step(c, q)
    return (maximum(c[0], 0.0) * total, maximum(c[3], 0.0) * total, maximum(c[5], 0.0) * total), q


def pack_shape(words: Writable2[Int], i: Int, size: Int, reach: Real, scales: Vector, q: Quaternion) -> None:
    words[i, SIZE_REACH] = halves(size, magnitude_code(reach) & ~LINK_BITS)
    words[i, PARENT_SCALE_X] = halves(NO_PARENT, magnitude_code(scales[0]))
    words[i, SCALE_Y_Z] = halves(magnitude_code(scales[1]), magnitude_code(scales[2]))
    words[i, ROTATION_W_X] = halves(rounded(q[0] * ROTATION_STEPS, 32767.0), rounded(q[1] * ROTATION_STEPS, 32767.0))
    words[i, ROTATION_Y_Z] = halves(rounded(q[2] * ROTATION_STEPS, 32767.0), rounded(q[3] * ROTATION_STEPS, 32767.0))


def pack_position_and_colour(
    words: Writable2[Int], i: Int, position: Vector, sh: Array[Real], opacities: Vector
) -> None:
    words[i, 0], words[i, 1], words[i, 2] = float_bits(position[0]), float_bits(position[1]), float_bits(position[2])
    words[i, OPACITY_RED] = halves(magnitude_code(opacities[0]), rounded(sh[0] * DC_STEPS, 32767.0))
    words[i, GREEN_BLUE] = halves(rounded(sh[1] * DC_STEPS, 32767.0), rounded(sh[2] * DC_STEPS, 32767.0))
    words[i, DILATED_OPACITIES] = halves(magnitude_code(opacities[1]), magnitude_code(opacities[2]))
    higher = i32(len(sh)) - 3
    if higher > 0:
        largest = 0.0
        for k in range(higher):
            largest = maximum(magnitude(sh[3 + k]), largest)
        step = magnitude_code(largest * (1.0 / 127.0))
        steps, word = 1.0 / magnitude_of(step), i32(step)
        for k in range(higher):
            word = i32(word | ((rounded(sh[3 + k] * steps, 127.0) & 0xFF) << (8 * ((k + 2) & 3))))
            if (k + 2) & 3 == 3 or k == higher - 1:
                words[i, SH_START + ((k + 2) >> 2)], word = word, i32(0)


def pack_splats(work: Work, splats: Table[SplatRow], words: Writable2[Int]) -> None:
    for i in each(work):
        splat = splats[i]
        pack_shape(words, i, 0, splat_reach(splat), splat.scales, splat.wxyz)
        opacity = splat.opacity
        pack_position_and_colour(words, i, splat.position, splat.sh, (opacity, opacity, opacity))


def bound_chunks(work: Work, splats: Array2[Real], bounds: Writable3[Real]) -> None:
    """For each `CHUNK` of splats: the least and the greatest coordinates, and those of the middle one."""
    for item in each(work):
        first, axis = item // 3 * CHUNK, item % 3
        end = min(first + CHUNK, i32(splats.shape[0]))
        least, greatest = splats[first, axis], splats[first, axis]
        for i in range(first, end):
            least, greatest = minimum(splats[i, axis], least), maximum(splats[i, axis], greatest)
        bounds[item // 3, 0, axis], bounds[item // 3, 1, axis] = least, greatest
        bounds[item // 3, 2, axis] = splats[first + (end - first) // 2, axis]


def pack_node(words: Writable2[Int], i: Int, node: Moments, variances: Vector, q: Quaternion) -> None:
    scales = sqrt(variances[0]), sqrt(variances[1]), sqrt(variances[2])
    pack_shape(words, i, magnitude_code(node.size), node.reach, scales, q)
    area, girth = mean_areas(variances[0], variances[1], variances[2])
    masses = node.masses
    opacities = (
        minimum(stored_opacity(masses[0] / (area + 1e-30)), OPACITY_MAX),
        stored_opacity(masses[1] / girth),
        stored_opacity(masses[2]),
    )
    pack_position_and_colour(words, i, node.position, node.sh, opacities)


def pack_merged(work: Work, moments: Table[Moments], inputs: Int, words: Writable2[Int]) -> None:
    """Rows that no merge filled have a size of 0, and anything in their other fields. Launch it on whole pages."""
    for item in each_strip(work):
        nodes = moments[strip_from(inputs + item)]
        is_made = nodes.size > 0.0
        bits, c = mask_bits(is_made), nodes.covariance
        if bits != 0:
            diagonal = where(is_made, c[0], 1.0), where(is_made, c[3], 1.0), where(is_made, c[5], 1.0)
            xy, xz, yz = where(is_made, c[1], 0.0), where(is_made, c[2], 0.0), where(is_made, c[4], 0.0)
            variances, q = principal_axes((diagonal[0], xy, xz, diagonal[1], yz, diagonal[2]))
            a, b, d = (
                spread_out(SWELLING * variances[0]),
                spread_out(SWELLING * variances[1]),
                spread_out(SWELLING * variances[2]),
            )
            w, x, y, z = spread_out(q[0]), spread_out(q[1]), spread_out(q[2]), spread_out(q[3])
            while bits != 0:
                k = trailing_zeros(bits)
                bits = without_lowest(bits)
                turn = pick(w, k), pick(x, k), pick(y, k), pick(z, k)
                i = inputs + item + k
                pack_node(words, i, moments[i], (pick(a, k), pick(b, k), pick(d, k)), turn)


def mark_roots(work: Work, words: Writable2[Int]) -> None:
    """The inputs of upper pages, each of which notes the lower page that it is a root of."""
    for i in each(work):
        words[i, SIZE_REACH] = words[i, SIZE_REACH] | ((i % PAGE // (PAGE // FAN_OUT) + 1) << 16)


def node_in_page(inputs: Int, page: Int, local: Int) -> Int:
    """A page's own numbering: its inputs, then from `PAGE` the nodes that it made."""
    return page * PAGE + (local if local < PAGE else inputs + local - PAGE)


def order_keys(work: Work, words: Array2[Int], parents: Array[Int], inputs: Int, keys: Writable2[Long]) -> None:
    """Sorted, a page's keys put larger parents' children first, and so every parent before its children."""
    for item in each(work):
        page, local = item // (2 * PAGE), item % (2 * PAGE)
        node, key = node_in_page(inputs, page, local), i64(UNUSED_KEY)
        if local >= PAGE or node < inputs:
            parent = parents[node]
            if parent == TOP:
                key = i64(local)
            elif parent != UNSTORED:
                younger_first = PAGE - (parent - inputs - page * PAGE)
                key = (i64(LARGEST_CODE - low(words[parent, SIZE_REACH])) << 32) | i64((younger_first << 16) | local)
        keys[page, local] = key


def find_places(work: Work, keys: Array2[Long], inputs: Int, places: Writable[Int]) -> None:
    for item in each(work):
        page, place = item // (2 * PAGE), item % (2 * PAGE)
        if keys[page, place] != UNUSED_KEY:
            places[node_in_page(inputs, page, i32(keys[page, place] & 0xFFFF))] = place


def lay_out_pages(
    work: Work,
    used: Array[Int],
    keys: Array2[Long],
    words: Array2[Int],
    parents: Array[Int],
    places: Array[Int],
    inputs: Int,
    chunks: Writable3[Int],
) -> None:
    """`used` numbers the chunks of `keys` that hold any node.

    `places` holds `IN_UPPER_PAGE + k` for a page's root k, until the upper page gives that root a place.
    """
    for item in each(work):
        slot, lane = item // CHUNK, item % CHUNK
        page, place = used[slot] // (2 * PAGE // CHUNK), used[slot] % (2 * PAGE // CHUNK) * CHUNK + lane
        if keys[page, place] == UNUSED_KEY:
            for word in range(i32(words.shape[1])):
                chunks[slot, word, lane] = 0
        else:
            node = node_in_page(inputs, page, i32(keys[page, place] & 0xFFFF))
            for word in range(i32(words.shape[1])):
                chunks[slot, word, lane] = words[node, word]
            if parents[node] != TOP:
                chunks[slot, PARENT_SCALE_X, lane] = halves(places[parents[node]], high(words[node, PARENT_SCALE_X]))


def link_to_upper_pages(work: Work, chunks: Writable3[Int], chunk_roots: Array[Int], root_places: Array[Int]) -> None:
    """`chunk_roots` is where the roots of each chunk's page start in `root_places`."""
    for item in each(work):
        slot, lane = item // CHUNK, item % CHUNK
        word = chunks[slot, PARENT_SCALE_X, lane]
        if low(word) >= IN_UPPER_PAGE and low(word) != NO_PARENT:
            place = root_places[chunk_roots[slot] + low(word) - IN_UPPER_PAGE]
            chunks[slot, PARENT_SCALE_X, lane] = halves(IN_UPPER_PAGE + place, high(word))
