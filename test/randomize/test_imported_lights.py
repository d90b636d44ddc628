"""The lights of SDF and mesh worlds have names, by which they can be drawn."""

import trimesh
from random_kit import CAMERA, color, simulate

LIGHT = '<light name="{}" type="point"><pose>0 0 1 0 0 0</pose><diffuse>0.4 0.4 0.4 1</diffuse></light>'
LAMP = f"""<model name="lamp"><static>true</static><link name="base">{LIGHT.format("bulb")}
<visual name="plate"><geometry><box><size>4 4 0.01</size></box></geometry></visual></link></model>"""


def light_names(simulation):
    return {simulation.world.model.light(each).name for each in range(simulation.world.model.nlight)}


def check_brightness_is_drawn(file, light, **more):
    levels = []
    for brightness in (0, 1):
        randomize = {f"lights.{light}.brightness": {"choice": [brightness]}}
        with simulate(str(file), {"cam": CAMERA}, 1, randomize=randomize, **more) as simulation:
            levels.append(color(simulation).float().mean())
            names = light_names(simulation)
    assert levels[1] > levels[0] + 1
    return names


def test_an_sdf_world_s_lights_go_by_their_names_though_these_repeat(tmp_path):
    world, lamp = tmp_path / "lit.sdf", tmp_path / "lamp.sdf"
    lights = LIGHT.format("ceiling") * 2 + LIGHT.format("headlight")
    world.write_text(f'<sdf version="1.7"><world name="lit">{lights}{LAMP}</world></sdf>')
    lamp.write_text(f'<sdf version="1.7">{LAMP}</sdf>')
    objects = {name: {"file": str(lamp), "xyz": [x, 0, 0]} for name, x in (("near", 9), ("far", 19))}
    names = check_brightness_is_drawn(world, "ceiling", objects=objects)
    assert names == {"ceiling", "ceiling_0", "headlight_0", "lamp_bulb", "near_bulb", "far_bulb"}
    with simulate(str(world), {}, 1, objects=objects) as simulation:
        simulation.spawn("third", {"file": str(lamp)})
        simulation.delete("near")
        assert light_names(simulation) == names - {"near_bulb"} | {"third_bulb"}


def test_a_mesh_world_s_lights_go_by_their_keys(tmp_path):
    trimesh.creation.box((4, 4, 0.02)).export(tmp_path / "plate.stl")
    values = {"world.mesh.daylight": 0.2, "world.mesh.lights.lamp.xyz": [0, 0, 1]}
    assert check_brightness_is_drawn(tmp_path / "plate.stl", "lamp", values=values) == {"sun", "lamp"}
