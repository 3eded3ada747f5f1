"""Rays against the town's solids and ground, for the camera and the LiDAR alike."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.simulation.town import FACADE, FOLIAGE, RAILING, RASTER, ROUND, Town

REACH = 130.0
SECTORS = 512

Colour = tuple[float, float, float]
jit = compiled(fastmath=True, error_model="numpy")


def cast(town: Town, solids: Array, origin: Array, directions: Array) -> Array:
    """(N, 7) distance (0 for the sky), colour and normal, for (N, 3) unit rays in the world."""
    offset = solids[:, :2] - origin[:2]
    gap = np.linalg.norm(offset, axis=1) - np.linalg.norm(solids[:, 3:5], axis=1)
    order = np.argsort(gap)[: np.count_nonzero(gap < REACH)]
    near, offset = solids[order], offset[order]
    cos, sin = np.cos(near[:, 6]), np.sin(near[:, 6])
    eye = -np.column_stack(
        [cos * offset[:, 0] + sin * offset[:, 1], cos * offset[:, 1] - sin * offset[:, 0]]
    )

    # A ray meets only the solids whose footprint spans its sector of the horizon.
    corners = near[:, None, 3:5] * [(1, 1), (1, -1), (-1, 1), (-1, -1)] - eye[:, None]
    towards = np.arctan2(-eye[:, 1], -eye[:, 0])
    spread = _wrapped(np.arctan2(corners[..., 1], corners[..., 0]) - towards[:, None])
    overhead = (np.abs(eye) < near[:, 3:5]).all(axis=1)
    sector = (np.arange(SECTORS)[:, None] + 0.5) * math.tau / SECTORS - math.pi
    bearing, slack = _wrapped(sector - towards - near[:, 6]), math.pi / SECTORS
    spans = (bearing > spread.min(axis=1) - slack) & (
        bearing < spread.max(axis=1) + slack
    ) | overhead
    starts, members = np.append(0, np.cumsum(spans.sum(axis=1))), np.nonzero(spans)[1].copy()

    table = np.column_stack([near, cos, sin, eye, origin[2] - near[:, 2], gap[order]])
    ground = (town.street, town.nearest_metre, town.corner)
    rays = np.ascontiguousarray(directions, float)
    return _trace(table, starts, members, ground, town.noise, origin.copy(), rays)


def _wrapped(angle: Array) -> Array:
    return angle - math.tau * np.round(angle / math.tau)


@jit
def _trace(
    table: Array,
    starts: Array,
    members: Array,
    ground: tuple[Array, Array, Array],
    noise: Array,
    origin: Array,
    rays: Array,
) -> Array:
    out = np.zeros((len(rays), 7), np.float32)
    for i in range(len(rays)):
        dx, dy, dz = rays[i, 0], rays[i, 1], rays[i, 2]
        best = min(-origin[2] / dz, 4 * REACH) if dz < 0 else 4 * REACH
        hit, nx, ny, nz, across, up = -1, 0.0, 0.0, 1.0, 0.0, 0.0
        sector = min(int((math.atan2(dy, dx) / math.tau + 0.5) * SECTORS), SECTORS - 1)
        for m in range(starts[sector], starts[sector + 1]):
            k = members[m]
            if table[k, 17] > best:
                break
            cos, sin, material = table[k, 12], table[k, 13], table[k, 7]
            hx, hy, hz = table[k, 3], table[k, 4], table[k, 5]
            # In these units the solid is the unit cube or the unit ball.
            ox, oy, oz = table[k, 14] / hx, table[k, 15] / hy, table[k, 16] / hz
            x, y, z = (cos * dx + sin * dy) / hx, (cos * dy - sin * dx) / hy, dz / hz
            is_ball = material in (FOLIAGE, ROUND)
            t = _enter_ball(ox, oy, oz, x, y, z) if is_ball else _enter_cube(ox, oy, oz, x, y, z)
            if not 0 < t < best:
                continue
            px, py, pz = ox + t * x, oy + t * y, oz + t * z
            a, b = px * hx + py * hy, (pz + 1) * hz
            if material == RAILING and (a * 4) % 1 > 0.4 and abs(pz) < 0.8:
                continue
            if material == FOLIAGE:
                leaf = _noise(noise, 3.1 * px * hx + 1.7 * py * hy, 3 * b + 2.3 * py * hy)
                facing = -(px * x + py * y + pz * z) / math.sqrt(x * x + y * y + z * z)
                if leaf > 0.2 + 1.1 * facing:
                    continue
                t = min(t + 0.7 * leaf, best)
            if not is_ball:
                px, py, pz = (
                    float(int(px * 1.00001)),
                    float(int(py * 1.00001)),
                    float(int(pz * 1.00001)),
                )
            best, hit, across, up = t, k, a, b
            nx, ny, nz = cos * px - sin * py, sin * px + cos * py, pz
        if best >= 4 * REACH:
            continue
        if hit < 0:
            red, green, blue = _ground(ground, noise, origin[0] + best * dx, origin[1] + best * dy)
        else:
            red, green, blue = _surface(table[hit], noise, across, up)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = best, red, green, blue
        out[i, 4], out[i, 5], out[i, 6] = nx, ny, nz
    return out


@jit
def _enter_cube(ox: float, oy: float, oz: float, x: float, y: float, z: float) -> float:
    x, y, z = 1 / (x + 1e-12), 1 / (y + 1e-12), 1 / (z + 1e-12)
    enter = max(-ox * x - abs(x), -oy * y - abs(y), -oz * z - abs(z))
    return enter if enter < min(-ox * x + abs(x), -oy * y + abs(y), -oz * z + abs(z)) else -1.0


@jit
def _enter_ball(ox: float, oy: float, oz: float, x: float, y: float, z: float) -> float:
    a, b = x * x + y * y + z * z, ox * x + oy * y + oz * z
    discriminant = b * b - a * (ox * ox + oy * oy + oz * oz - 1)
    return (-b - math.sqrt(discriminant)) / a if discriminant > 0 else -1.0


@jit
def _noise(table: Array, a: float, b: float) -> float:
    i, j = math.floor(a), math.floor(b)
    a, b = a - i, b - j
    low = (1 - b) * table[i & 255, j & 255] + b * table[i & 255, (j + 1) & 255]
    high = (1 - b) * table[(i + 1) & 255, j & 255] + b * table[(i + 1) & 255, (j + 1) & 255]
    return float((1 - a) * low + a * high)


@jit
def _surface(solid: Array, noise: Array, across: float, up: float) -> Colour:
    pattern = solid[11]
    shade = (
        0.8
        + 0.2 * _noise(noise, across + 99 * pattern, up)
        + 0.2 * _noise(noise, 7 * across, 9 * up)
    )
    if solid[7] == FOLIAGE:
        shade *= 0.3 + 1.3 * _noise(noise, 5 * across, 5 * up + 99 * pattern)
    elif solid[7] == FACADE:
        bay, floor = across / (1.8 + 2 * pattern), up / (2.7 + pattern * 7 % 1)
        kind = noise[math.floor(bay + 999 * pattern) & 255, int(floor) & 255]
        sill = 0.0 if floor < 1 and kind > 0.8 else 0.35
        if (
            kind > 0.15
            and (bay + 999 * pattern) % 1 < 0.35 + pattern * 31 % 0.4
            and sill < floor % 1 < 0.82
        ):
            return 0.2 * kind * shade, 0.23 * kind * shade, 0.3 * kind * shade
        if up < pattern * 53 % 1:
            shade *= 0.65
    return solid[8] * shade, solid[9] * shade, solid[10] * shade


@jit
def _ground(ground: tuple[Array, Array, Array], noise: Array, x: float, y: float) -> Colour:
    street, nearest_metre, corner = ground
    row = min(max(int((y - corner[1]) / RASTER), 0), nearest_metre.shape[0] - 1)
    column = min(max(int((x - corner[0]) / RASTER), 0), nearest_metre.shape[1] - 1)
    metre = nearest_metre[row, column]
    here = street[metre]
    along = metre + (x - here[0]) * here[2] + (y - here[1]) * here[3]
    left = (y - here[1]) * here[2] - (x - here[0]) * here[3]
    here = street[math.floor(along) % len(street)]
    half_width, pavement, marking, side_street, grey = here[4], here[5], here[6], here[7], here[8]
    shade = 0.8 + 0.25 * _noise(noise, 0.4 * x, 0.4 * y) + 0.15 * _noise(noise, 6 * x, 6 * y)
    if abs(left) < half_width:
        dash = abs(left) < 0.08 and marking > 0 and (marking == 3 or along % (5 + 2 * marking) < 3)
        edge = marking > 1 and side_street == 0 and abs(abs(left) - half_width + 0.3) < 0.07
        zebra = side_street == 2 and along % 12 < 3.5 and left % 1.1 < 0.5
        grey = 0.85 if dash or edge or zebra else grey
    elif side_street != 2 and side_street * left <= 0:
        if abs(left) > half_width + pavement:
            if _noise(noise, 0.08 * x, 0.08 * y) < 0.62:
                return 0.22 * shade, 0.36 * shade * shade, 0.12 * shade
            return 0.45 * shade, 0.4 * shade, 0.33 * shade
        grey = 0.7 if abs(left) < half_width + 0.2 else 0.8 - 0.7 * grey
    return grey * shade, grey * shade, 1.03 * grey * shade
