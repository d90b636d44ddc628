"""An MJCF world's `<compiler>` is about its own bodies, but MuJoCo applies some of it to all that is added."""

import pytest
from spawn_kit import BALL, PENDULUM, ROVER, advance, state, write

TABLE = {"shape": "box", "size": [1, 1, 1], "xyz": [0, 3, 0.5], "static": True}


def world(setting):
    text = f"""<mujoco><compiler {setting}/><worldbody><geom type="plane" size="0 0 1"/>
      <body name="post" pos="5 0 0"><geom size="0.1"/></body>
      <body name="anchor" pos="6 0 1"><geom size="0.1"/></body>
      <body name="buoy" pos="6 0 0.5"><freejoint/><geom size="0.1"/></body>
      <body name="crane" pos="8 0 1"><geom size="0.1"/>
        <body name="jib"><joint name="luff"/><geom size="0.1"/></body></body>
    </worldbody><equality><weld body1="anchor" body2="buoy"/></equality></mujoco>"""
    return {"file": write("world.xml", text)}


@pytest.mark.parametrize("is_spawned", [False, True])
def test_fusestatic_leaves_every_robot_and_object_an_entity(make, is_spawned):
    def run(setting):
        robots = {"arm": {"file": write("arm.xml", PENDULUM)}, "rover": ROVER | {"gazebo_sensors": False}}
        robots = {name: keys | {"namespace": name, "frame_prefix": f"{name}/"} for name, keys in robots.items()}
        objects = {"table": TABLE, "ball": BALL | {"xyz": [0, 3, 1.1]}}
        own = {"crane": {"root": "crane"}}
        if not is_spawned:
            return make(world=world(setting), robots=own | robots, objects=objects)
        sim = make(world=world(setting), robots=own)
        for name, keys in robots.items():
            sim.spawn_robot(name, keys)
        for name, keys in objects.items():
            sim.spawn(name, keys)
        return sim

    fused, plain = run('fusestatic="true"'), run("")
    assert set(plain.world.names.links) - set(fused.world.names.links) >= {"post"}
    assert fused.world.entities.keys() == plain.world.entities.keys() - {"post"}
    for name, entity in fused.world.entities.items():
        same = plain.world.entities[name]
        assert (entity.kind, entity.joints) == (same.kind, same.joints)
        assert (len(entity.bodies) == len(same.bodies)) == (is_spawned or name != "rover")
    fused.delete("buoy")
    fused.delete("table")
    advance(fused, 0.3)
    assert "anchor" in fused.world.entities
    assert state(fused, "ball")[2] == pytest.approx(1.1 - 9.81 * 0.3**2 / 2, abs=0.005)


@pytest.mark.parametrize("setting", ['discardvisual="true"', 'settotalmass="100"'])
def test_a_setting_that_changes_what_is_added_is_named_once(make, caplog, setting):
    sim, words = make(world=world(setting)), f"<compiler {setting.partition('=')[0]}>"
    assert words not in caplog.text
    sim.spawn("ball", BALL)
    sim.spawn_robot("rover", ROVER)
    assert caplog.text.count(words) == 1
