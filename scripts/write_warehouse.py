"""Writes the world `warehouse`: config/models/warehouse.sdf and its two textures. Lengths are in metres."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

from PIL import Image, ImageDraw

MODELS = Path(__file__).resolve().parents[1] / "config" / "models"
SEED = 4
FLOOR_TEXTURE, CARTON_TEXTURE = "assets/warehouse_floor.png", "assets/warehouse_carton.png"

WEST, EAST, SOUTH, NORTH, HEIGHT = -8.0, 10.0, -7.0, 7.0, 5.0  # These are the hall's inner faces.
BAY, BAYS, DEPTH, LEVELS = 2.0, 3, 1.0, (0.0, 1.2, 2.4)  # A shelf's bays, and the heights at which goods stand.
SHELVES = [(4.5, -6.3), (4.5, -2.0), (4.5, 2.0), (4.5, 6.3)]  # Each is a centre. They run along x.
PALLETS = [(-6.3, -2.0), (-6.3, -0.6), (-6.3, 0.8), (-1.0, 3.2), (-1.0, 4.6), (-0.8, -6.1), (9.35, 2.2)]
LAMPS = [(-3.5, -3.0), (-3.5, 2.0), (4.5, -4.2), (4.5, 0.0), (4.5, 4.2)]
SHADOW_LAMP = (4.5, 0.0)  # Shadows cost a ray for each pixel and light, so only one lamp casts them.
# Each walks round one of the middle shelves, through these corners, at this many metres a second.
WALKS = {
    "picker": ([(7.0, 0.9), (0.7, 0.9), (0.7, 3.3), (8.3, 3.3), (8.3, 0.9)], 0.8),
    "packer": ([(0.7, -3.3), (0.7, -0.9), (8.3, -0.9), (8.3, -3.3)], 1.0),
}

Vector = Sequence[float]


def numbers(*values: float) -> str:
    return " ".join(f"{round(value, 3) + 0:g}" for value in values)


@dataclass(frozen=True)
class Look:
    color: Vector
    texture: str = ""
    glows: bool = False
    transparency: float = 0.0
    material: str = ""

    def xml(self) -> str:
        material = f"<diffuse>{numbers(*self.color)}</diffuse>"
        if self.glows:
            material += f"<emissive>{numbers(*self.color)}</emissive>"
        if self.texture:
            material += f"<pbr><metal><albedo_map>{self.texture}</albedo_map><metalness>0</metalness></metal></pbr>"
        transparency = f"<transparency>{self.transparency}</transparency>" if self.transparency else ""
        surface = f'<sensor_sim:optics material="{self.material}"/>' if self.material else ""
        return f"<material>{material}</material>{transparency}{surface}"


WALL, ROOF, STEEL = Look((0.86, 0.87, 0.86)), Look((0.5, 0.52, 0.55), glows=True), Look((0.3, 0.33, 0.38))
BLUE, ORANGE, YELLOW = Look((0.12, 0.3, 0.65)), Look((0.95, 0.42, 0.08)), Look((0.95, 0.78, 0.1))
WOOD, DOOR, LAMP = Look((0.72, 0.58, 0.4)), Look((0.6, 0.66, 0.72)), Look((1, 1, 0.95), glows=True)
PLINTH, GLASS = Look((0.36, 0.48, 0.58)), Look((0.55, 0.78, 0.88), transparency=0.7, material="glass")
DRUMS = [Look((0.15, 0.4, 0.75)), Look((0.75, 0.18, 0.14)), Look((0.2, 0.52, 0.35))]


@dataclass(frozen=True)
class Part:
    geometry: str
    centre: Vector
    look: Look
    is_solid: bool = True

    def lines(self, index: int) -> Iterator[str]:
        shape = f"<pose>{numbers(*self.centre)} 0 0 0</pose><geometry>{self.geometry}</geometry>"
        yield f'<visual name="visual_{index}">{shape}{self.look.xml()}</visual>'
        if self.is_solid:
            yield f'<collision name="collision_{index}">{shape}</collision>'


def box(size: Vector, foot: Vector, look: Look, is_solid: bool = True) -> Part:
    """`foot` is the middle of its underside."""
    x, y, z = foot
    return Part(f"<box><size>{numbers(*size)}</size></box>", (x, y, z + size[2] / 2), look, is_solid)


def cylinder(radius: float, length: float, foot: Vector, look: Look) -> Part:
    x, y, z = foot
    geometry = f"<cylinder><radius>{radius}</radius><length>{length}</length></cylinder>"
    return Part(geometry, (x, y, z + length / 2), look)


def shelf() -> Iterator[Part]:
    length = BAY * BAYS
    for post, side in product(range(BAYS + 1), (-1, 1)):
        yield box((0.08, 0.08, 3.5), (post * BAY - length / 2, side * (DEPTH / 2 - 0.04), 0), BLUE)
    for post, z in product(range(BAYS + 1), (0.5, 1.8, 3.3)):
        yield box((0.04, DEPTH - 0.16, 0.05), (post * BAY - length / 2, 0, z), BLUE)
    for z in LEVELS[1:]:
        yield box((length, DEPTH - 0.14, 0.03), (0, 0, z - 0.03), STEEL)
        for side in (-1, 1):
            yield box((length, 0.05, 0.11), (0, side * (DEPTH / 2 - 0.045), z - 0.11), ORANGE)


def goods(chance: random.Random, width: float) -> Iterator[Part]:
    """A pallet with drums or cartons, at most 1.05 m high."""
    for side in (-1, 0, 1):
        yield box((0.1, 0.8, 0.1), (side * (width / 2 - 0.05), 0, 0), WOOD)
    yield box((width, 0.8, 0.03), (0, 0, 0.1), WOOD)
    has_drums, drum = chance.random() < 0.2, DRUMS[int(chance.random() * len(DRUMS))]
    for side in (-1, 1):
        x = side * width / 4
        if has_drums:
            yield cylinder(0.28, 0.85, (x, 0, 0.13), drum)
            continue
        heights = (chance.uniform(0.5, 0.8),) if chance.random() < 0.5 else (0.45, chance.uniform(0.3, 0.45))
        for layer, height in enumerate(heights):
            size = ((width / 2 - chance.uniform(0.03, 0.12)) * 0.8**layer, chance.uniform(0.65, 0.78), height)
            carton = Look((chance.uniform(0.8, 1.0),) * 3, CARTON_TEXTURE)
            yield box(size, (x, 0, 0.13 + layer * heights[0]), carton)


def office() -> Iterator[Part]:
    """The frame of the office in the hall's north-west corner, about its outer corner. Its doorway faces east."""
    yield box((5.6, 0.08, 0.1), (-2.8, 0, 0), STEEL)
    yield box((5.6, 0.08, 0.1), (-2.8, 0, 2.5), STEEL)
    yield box((0.08, 3.16, 0.1), (0, 1.62, 2.5), STEEL)
    for x, y in [*((-1.39 * post, 0) for post in range(5)), (0, 2.0), (0, 3.16)]:
        yield box((0.09, 0.09, 2.61), (x, y, 0), STEEL)


def desk() -> Iterator[Part]:
    yield box((1.8, 0.8, 0.04), (0, 0, 0.72), WOOD)
    for side in (-1, 1):
        yield box((0.4, 0.7, 0.72), (side * 0.65, 0, 0), WALL)
    yield box((0.1, 0.06, 0.12), (0, 0.1, 0.76), STEEL)
    yield box((0.6, 0.03, 0.36), (0, 0.1, 0.88), Look((0.08, 0.1, 0.14)))


def wall(along_x: float, along_y: float) -> list[Part]:
    return [box((along_x, along_y, 1.0), (0, 0, 0), PLINTH), box((along_x, along_y, HEIGHT - 1.0), (0, 0, 1.0), WALL)]


def building() -> Iterator[tuple[str, Vector, list[Part]]]:
    length, width, middle = EAST - WEST, NORTH - SOUTH, (EAST + WEST) / 2
    floor = f"<plane><normal>0 0 1</normal><size>{numbers(length, width)}</size></plane>"
    yield "floor", (middle, 0, 0), [Part(floor, (0, 0, 0), Look((1, 1, 1), FLOOR_TEXTURE))]
    yield "roof", (middle, 0, HEIGHT), [box((length + 0.4, width + 0.4, 0.2), (0, 0, 0), ROOF)]
    for y in (SOUTH - 0.1, NORTH + 0.1):
        yield "wall", (middle, y, 0), wall(length + 0.4, 0.2)
    for x in (WEST - 0.1, EAST + 0.1):
        yield "wall", (x, 0, 0), wall(0.2, width)
    for x in (-5.5, -2.0, 1.0, 8.0):
        columns = [box((0.25, 0.2, HEIGHT - 0.3), (0, y, 0), STEEL) for y in (SOUTH + 0.1, NORTH - 0.1)]
        yield "frame", (x, 0, 0), [*columns, box((0.25, width, 0.3), (0, 0, HEIGHT - 0.3), STEEL)]
    for x, y in ((WEST + 0.04, -4.6), (EAST - 0.04, -4.2), (EAST - 0.04, 0.0)):
        slats = [box((0.06, 2.8, 0.37), (0, 0, 0.4 * slat), DOOR) for slat in range(8)]
        posts = [box((0.08, 0.15, 3.2), (0, side * 1.475, 0), YELLOW) for side in (-1, 1)]
        yield "door", (x, y, 0), [*slats, *posts, box((0.08, 3.1, 0.3), (0, 0, 3.2), STEEL)]
    for x, y in LAMPS:
        yield "lamp", (x, y, HEIGHT - 0.1), [box((1.6, 0.3, 0.1), (0, 0, 0), LAMP, is_solid=False)]
    yield "office", (-2.4, 3.8, 0), list(office())
    yield "glass", (-2.4, 3.8, 0), [box((5.6, 0.02, 2.4), (-2.8, 0, 0.1), GLASS)]
    yield "glass", (-2.4, 3.8, 0), [box((0.02, 2.0, 2.5), (0, 1.0, 0), GLASS)]
    yield "desk", (-4.0, 5.3, 0), list(desk())


def stock() -> Iterator[tuple[str, Vector, list[Part]]]:
    chance = random.Random(SEED)
    for x, y in SHELVES:
        yield "shelf", (x, y, 0), list(shelf())
        for bay, z in product(range(BAYS), LEVELS):
            if z == 0 or chance.random() < 0.85:
                yield "goods", (x + (bay - (BAYS - 1) / 2) * BAY, y, z), list(goods(chance, 1.6))
    for x, y in PALLETS:
        yield "goods", (x, y, 0), list(goods(chance, 1.16))


def model(name: str, place: Vector, parts: list[Part]) -> Iterator[str]:
    yield f'<model name="{name}"><static>true</static><pose>{numbers(*place)} 0 0 0</pose><link name="link">'
    for index, part in enumerate(parts):
        yield from (f"  {line}" for line in part.lines(index))
    yield "</link></model>"


def light(index: int, place: Vector) -> Iterator[str]:
    yield f'<light name="light_{index}" type="point">'
    yield f"  <pose>{numbers(*place, HEIGHT - 0.6)} 0 0 0</pose>"
    yield f"  <cast_shadows>{str(place == SHADOW_LAMP).lower()}</cast_shadows>"
    yield "  <diffuse>0.5 0.49 0.45</diffuse><specular>0.1 0.1 0.1</specular>"
    yield "  <attenuation><range>40</range><linear>0</linear><quadratic>0.02</quadratic></attenuation>"
    yield "</light>"


def actor(name: str, corners: Sequence[Vector], speed: float) -> Iterator[str]:
    """A closed walk. It turns in the last and first 0.3 m of each leg, so that it faces the way that it goes."""
    stops = []
    for start, end in pairwise([*corners, corners[0]]):
        yaw = math.atan2(end[1] - start[1], end[0] - start[0])
        for (x, y), along in ((start, 0.3), (end, -0.3)):
            stops.append((x + along * math.cos(yaw), y + along * math.sin(yaw), yaw))
    yield f'<actor name="{name}"><script><loop>true</loop><trajectory id="0" type="walk">'
    time, last = 0.0, stops[0]
    for x, y, yaw in [*stops, stops[0]]:
        time, last = time + math.dist(last[:2], (x, y)) / speed, (x, y, yaw)
        yield f"  <waypoint><time>{numbers(time)}</time><pose>{numbers(x, y, 1, 0, 0, yaw)}</pose></waypoint>"
    yield "</trajectory></script></actor>"


def world() -> str:
    lines = [
        '<physics name="default" type="ode"><max_step_size>0.002</max_step_size></physics>',
        "<scene><ambient>0.38 0.38 0.42</ambient></scene>",
    ]
    for index, place in enumerate(LAMPS, 1):
        lines += light(index, place)
    counts: Counter[str] = Counter()
    for label, foot, parts in (*building(), *stock()):
        counts[label] += 1
        lines += model(f"{label}_{counts[label]}", foot, parts)
    for name, (corners, speed) in WALKS.items():
        lines += actor(name, corners, speed)
    body = "".join(f"    {line}\n" for line in lines)
    return (
        '<?xml version="1.0"?>\n'
        "<!-- Written by scripts/write_warehouse.py. Use it as `world: {file: warehouse}`. -->\n"
        '<sdf version="1.11" xmlns:sensor_sim="urn:sensor_sim">\n'
        f'  <world name="warehouse">\n{body}  </world>\n</sdf>\n'
    )


def floor_texture() -> Image.Image:
    """Concrete slabs of 2 m, with a yellow line round each shelf."""
    scale, chance = 25, random.Random(SEED)  # Texels in a metre.
    image = Image.new("RGB", (round((EAST - WEST) * scale), round((NORTH - SOUTH) * scale)))
    draw = ImageDraw.Draw(image)
    for left, top in product(range(0, image.width, 2 * scale), range(0, image.height, 2 * scale)):
        grey = round(chance.uniform(158, 170))
        draw.rectangle((left, top, left + 2 * scale, top + 2 * scale), (grey, grey, grey - 3), (140, 140, 138))
    for x, y in SHELVES:
        half_x, half_y = BAY * BAYS / 2 + 0.25, DEPTH / 2 + 0.2
        corners = (x - half_x - WEST, NORTH - y - half_y, x + half_x - WEST, NORTH - y + half_y)
        draw.rectangle([round(value * scale) for value in corners], outline=(235, 195, 40), width=2)
    return image


def carton_texture() -> Image.Image:
    """Cardboard, with tape and a bar code."""
    image = Image.new("RGB", (64, 64), (205, 160, 108))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 63, 63), outline=(180, 136, 88))
    draw.rectangle((29, 0, 34, 63), (228, 192, 140))
    draw.rectangle((41, 36, 58, 50), (245, 245, 240))
    for x in (43, 45, 46, 49, 51, 54, 55):
        draw.line((x, 39, x, 47), (40, 40, 40))
    return image


def textures() -> dict[str, Image.Image]:
    return {FLOOR_TEXTURE: floor_texture(), CARTON_TEXTURE: carton_texture()}


if __name__ == "__main__":
    (MODELS / "warehouse.sdf").write_text(world(), encoding="utf-8")
    for file, texture in textures().items():
        texture.save(MODELS / file, optimize=True)
