"""`material`, `reflectivity` and `world.weather`, from the files and keys that give them to the blueprint."""

import math
import re

import numpy as np
import pytest
import trimesh
from scipy import integrate

from sensor_sim import ConfigError, Simulation
from sensor_sim.plugin import SurfaceKind

ROOM = """<mujoco><asset><material name="window"/></asset><worldbody>
  <geom name="floor" type="plane" size="5 5 1"/>
  <body name="door"><geom name="leaf" size="0.1" pos="1 0 1"/><geom name="pane" size="0.1" material="window"/></body>
  <geom name="skylight" size="0.1" pos="0 0 3" material="window"/>
</worldbody></mujoco>"""
BOX = "<geometry><box><size>1 1 1</size></box></geometry>"
URDF_BOX = '<geometry><box size="1 1 1"/></geometry>'


def surfaces(sim):
    """The kind and reflectivity of each seen geom, by name."""
    blueprint = sim.world.blueprint
    rows = zip(blueprint.geoms.names, blueprint.surfaces.kind, blueprint.surfaces.reflectivity, strict=True)
    found = {name: (SurfaceKind(kind).name.lower(), None if np.isnan(share) else share) for name, kind, share in rows}
    return {name: found[name] for name, is_seen in zip(blueprint.geoms.names, blueprint.geoms.is_seen) if is_seen}  # noqa: B905


def test_a_geom_comes_before_its_link_and_that_before_its_material(simulate):
    materials = {"leaf": {"material": "diffuse"}, "door": {"material": "mirror"}, "window": {"material": "glass"}}
    assert surfaces(simulate(ROOM, materials=materials | {"floor": {"reflectivity": 0.1}})) == {
        "floor": ("diffuse", 0.1),
        "skylight": ("glass", 0.08),
        "leaf": ("diffuse", None),
        "pane": ("mirror", 0.9),
    }


def test_a_name_may_have_dots_and_be_the_start_of_another(simulate):
    scene = ROOM.replace('"leaf"', '"pane.001"').replace('"floor"', '"a.b.c"')
    materials = {"pane": {"material": "glass"}, "pane.001": {"material": "mirror"}, "a.b.c": {"reflectivity": 0.1}}
    found = surfaces(simulate(scene, materials=materials))
    assert [found[name] for name in materials] == [("glass", 0.08), ("mirror", 0.9), ("diffuse", 0.1)]


def test_materials_outlast_spawns_deletions_and_a_refresh(simulate):
    ball = {"shape": "sphere", "radius": 0.1, "static": True}
    objects = {"first": ball, "tape": ball | {"material": "retroreflective", "reflectivity": 8}}
    sim = simulate(ROOM, objects=objects, materials={"first": {"material": "mirror"}, "pane": {"material": "glass"}})
    sim.spawn("late", ball | {"material": "glass"})
    sim.delete("first")
    sim.refresh()
    found = {name: surface for name, surface in surfaces(sim).items() if surface[0] != "diffuse"}
    assert found == {"pane": ("glass", 0.08), "tape/shape_0": ("retroreflective", 8), "late/shape_0": ("glass", 0.08)}


@pytest.mark.parametrize(
    ("materials", "words"),
    [
        ({"windwo": {"material": "glass"}}, "Did you mean 'window'"),
        ({"window": {"material": "steel"}}, "'glass', 'mirror' or 'retroreflective'"),
        ({"window": {"reflectivity": 80}}, "0.8 for 80%"),
    ],
)
def test_a_wrong_material_is_refused(simulate, materials, words):
    with pytest.raises(ConfigError, match=words):
        simulate(ROOM, materials=materials)


@pytest.mark.parametrize("role", ["world", "objects", "robots"])
def test_sdf_gives_laser_retro_and_optics(tmp_path, role):
    model = f"""<model name="m"><static>true</static>
      <link name="a"><visual name="v">{BOX}<laser_retro>1150</laser_retro></visual>
        <visual name="w">{BOX}<sensor_sim:optics material="glass" reflectivity="0.2"/></visual>
        <visual name="x">{BOX}<material><script><name>Gazebo/Grey</name></script></material></visual></link>
      <link name="b"><visual name="v">{BOX}</visual><collision name="c">{BOX}<laser_retro>50</laser_retro></collision>
      </link>
      <link name="c"><visual name="v">{BOX}</visual><collision name="c">{BOX}<laser_retro>0</laser_retro></collision>
      </link></model>"""
    (file := tmp_path / "m.sdf").write_text(
        f'<sdf version="1.9">{f"<world name={chr(34)}w{chr(34)}>{model}</world>" if role == "world" else model}</sdf>'
    )
    section = {"file": str(file)} if role == "world" else {"m": {"file": str(file)}}
    with Simulation.from_parameters({role: section, "materials": {"Gazebo/Grey": {"material": "mirror"}}}) as sim:
        sim.spawn("late", {"shape": "sphere", "radius": 0.1, "xyz": [5, 5, 1]})
        found = [surface for name, surface in surfaces(sim).items() if "visual" in name]
    expected = ("retroreflective", 11.5), ("glass", 0.2), ("mirror", 0.9), ("retroreflective", 0.5), ("diffuse", None)
    assert found == list(expected)


@pytest.mark.parametrize("tag", ["<laserRetro>200</laserRetro>", "<visual><laser_retro>200</laser_retro></visual>"])
def test_urdf_gives_laser_retro_and_the_names_of_its_materials(tmp_path, caplog, tag):
    (file := tmp_path / "r.urdf").write_text(f"""<robot name="r">
      <link name="a"><visual>{URDF_BOX}</visual></link><gazebo reference="a">{tag}</gazebo>
      <link name="b"><visual>{URDF_BOX}<material name="chrome"><color rgba="1 1 1 1"/></material></visual></link>
      <joint name="j" type="fixed"><parent link="a"/><child link="b"/></joint></robot>""")
    parameters = {"robots": {"r": {"file": str(file)}}, "materials": {"chrome": {"material": "mirror"}}}
    with Simulation.from_parameters(parameters) as sim:
        found = surfaces(sim)
    assert (found["a_visual_0"], found["b_visual_0"]) == (("retroreflective", 2), ("mirror", 0.9))
    assert "not understood" not in caplog.text


def write_two_walls(path):
    """They look alike, and only the names of their materials tell them apart."""
    scene = trimesh.Scene()
    for x, name in ((2, "Glass.001"), (4, "plaster")):
        wall = trimesh.creation.box((0.1, 2, 2), trimesh.transformations.translation_matrix((x, 0, 1)))
        material = trimesh.visual.material.SimpleMaterial(diffuse=(x, x, x), name=name)
        wall.visual = trimesh.visual.TextureVisuals(
            material=trimesh.visual.material.PBRMaterial(name) if path.suffix == ".glb" else material
        )
        scene.add_geometry(wall)
    if path.suffix == ".dae":
        text = trimesh.exchange.dae.export_collada(list(scene.geometry.values())).decode()
        names = iter(("Glass.001", "plaster"))
        path.write_text(
            re.sub(r"<material [^>]*>", lambda tag: re.sub(' name="[^"]*"', f' name="{next(names)}"', tag[0]), text)
        )
    else:
        scene.export(path)
    for library in path.parent.glob("*.mtl"):  # trimesh would have written equal materials as one.
        library.write_text(re.sub("Kd .*", "Kd 0.8 0.8 0.8", library.read_text()))


@pytest.mark.parametrize("suffix", ["obj", "glb", "dae"])
@pytest.mark.parametrize("role", ["world", "objects", "robots", "sdf"])
def test_a_material_inside_a_mesh_file_is_found_by_its_name(tmp_path, suffix, role):
    write_two_walls(mesh := tmp_path / f"walls.{suffix}")
    (urdf := tmp_path / "r.urdf").write_text(
        f'<robot name="r"><link name="a"><visual><geometry><mesh filename="{mesh}"/></geometry></visual></link></robot>'
    )
    (sdf := tmp_path / "w.sdf").write_text(f"""<sdf version="1.9"><world name="w"><model name="m"><static>true</static>
      <link name="a"><visual name="v"><geometry><mesh><uri>{mesh}</uri></mesh></geometry></visual></link>
      </model></world></sdf>""")
    parameters = {
        "world": {"world": {"file": str(mesh)}},
        "objects": {"objects": {"walls": {"file": str(mesh), "static": True}}},
        "robots": {"robots": {"r": {"file": str(urdf)}}},
        "sdf": {"world": {"file": str(sdf)}},
    }[role]
    with Simulation.from_parameters(parameters | {"materials": {"Glass.001": {"material": "glass"}}}) as sim:
        (glass,) = np.flatnonzero(sim.world.blueprint.surfaces.kind == SurfaceKind.GLASS)
        assert sim.world.model.geom_pos[glass, 0] == pytest.approx(2, abs=0.01)


def test_the_weather_dims_light_as_its_published_models_say(simulate):
    assert simulate(ROOM).world.blueprint.weather.extinction == 0
    fog = simulate(ROOM, world={"weather": {"visibility": 80}}).world.blueprint.weather
    assert math.exp(-80 * fog.extinction) == pytest.approx(0.05)
    rain = simulate(ROOM, world={"weather": {"rain_rate": 25}}).world.blueprint.weather

    def shadow(mm):  # Marshall and Palmer's drops per m³ and mm, times twice their cross-section
        return 8000 * math.exp(-4.1 * 25**-0.21 * mm) * 2 * math.pi * (mm / 2000) ** 2

    assert rain.extinction == pytest.approx(integrate.quad(shadow, 0, 20)[0])
