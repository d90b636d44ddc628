import pytest
from stream_kit import MS, ROVER, stamp_ns, write_parameters

LATCHED = {"durability": "transient_local"}
ODOMETRY = "nav_msgs/msg/Odometry"
BRICK = (
    '<robot name="brick"><link name="a"><collision><geometry><box size="1 2 3"/></geometry></collision></link></robot>'
)
EMPTY = '<mujoco><worldbody><geom type="plane" size="0 0 1"/></worldbody></mujoco>'


def test_a_spawned_robot_has_its_topics_until_it_is_deleted(peer, tmp_path):
    from geometry_msgs.msg import Twist, Vector3

    from sensor_sim.srv import Delete, ListEntities, Reset, Spawn, SpawnRobot

    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, EMPTY, real_time_factor=0))
    refused = peer.call("/sensor_sim/spawn", Spawn, name="ball", options="{shape: sphere, radios: 0.1}")
    assert not refused.success and "radius" in refused.message
    assert "options: " in peer.call("/sensor_sim/spawn", Spawn, name="ball", options="{shape: [").message
    ball = "{shape: sphere, radius: 0.1, xyz: [0, 5, 0.1]}"
    assert peer.call("/sensor_sim/spawn", Spawn, name="ball_1", options=ball).success
    rover = f"{{file: '{ROVER['file']}', gazebo_sensors: false, drive: {{timeout: 0}}}}"
    request = {"name": "rover", "options": rover, "sensors": "rover_odom: {rate: 5}"}
    clash = request | {"sensors": "imu: {type: imu, topics: {data: rover/cmd_vel}}"}
    assert "takes a robot's commands" in peer.call("/sensor_sim/spawn_robot", SpawnRobot, **clash).message
    assert peer.call("/sensor_sim/spawn_robot", SpawnRobot, **request).success

    odometry = peer.collect("/rover/odom", ODOMETRY)
    descriptions = peer.collect("/rover/robot_description", "std_msgs/msg/String", **LATCHED)
    commands = peer.publisher("/rover/cmd_vel", Twist)

    def has_driven():
        commands.publish(Twist(linear=Vector3(x=0.5)))
        return descriptions and odometry and odometry[-1].pose.pose.position.x > 0.3

    peer.wait_until(has_driven)
    listed = peer.call("/sensor_sim/list_entities", ListEntities)
    assert (listed.names, listed.kinds, listed.labels) == (["rover", "ball_1"], ["robot", "object"], ["rover", "ball"])
    assert listed.poses[0].position.x > 0.25 and listed.poses[1].position.y == pytest.approx(5)

    assert peer.call("/sensor_sim/delete", Delete, name="rover").success
    peer.wait_until(lambda: not (commands.get_subscription_count() or peer.node.count_publishers("/rover/odom")))
    assert "unknown entity 'rover'" in peer.call("/sensor_sim/delete", Delete, name="rover").message
    assert peer.call("/sensor_sim/spawn_robot", SpawnRobot, **request).success
    peer.wait_until(commands.get_subscription_count)
    assert peer.call("/sensor_sim/reset", Reset, rewind=True).success
    assert peer.call("/sensor_sim/list_entities", ListEntities).names == []
    peer.wait_until(lambda: not commands.get_subscription_count())
    assert peer.stop(peer.program) == 0 and "Traceback" not in peer.output


def test_the_standard_services_for_entities(peer, tmp_path):
    srv = pytest.importorskip("simulation_interfaces.srv", reason="simulation_interfaces comes with a full ROS install")
    from geometry_msgs.msg import Vector3
    from rclpy.action import ActionClient
    from simulation_interfaces import msg
    from simulation_interfaces.action import SimulateSteps

    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, start_paused=True))

    def call(service, /, **fields):
        return peer.call(f"/{service}", getattr(srv, service.title().replace("_", "")), **fields)

    def brick(kind, **fields):
        request = kind(**fields)
        getattr(request, "entity_resource", request).resource_string = BRICK
        request.initial_pose.pose.position.x = -9.0
        return request

    def spawn(**fields):
        request = brick(srv.SpawnEntity.Request, **fields)
        return call("spawn_entity", **{key: getattr(request, key) for key in request.get_fields_and_field_types()})

    def found(**filters):
        return call("get_entities", filters=msg.EntityFilters(**filters)).entities

    assert (spawn().entity_name, spawn().result.result) == ("brick", srv.SpawnEntity.Response.NAME_NOT_UNIQUE)
    assert spawn(allow_renaming=True).entity_name == "brick_2"
    assert found() == ["base", "ball", "brick", "brick_2"]
    assert found(filter="_[[:digit:]]$") == ["brick_2"]
    assert found(tags=msg.TagsFilter(tags=["brick"])) == ["brick", "brick_2"]
    assert found(categories=[msg.EntityCategory(category=msg.EntityCategory.CATEGORY_ROBOT)]) == []
    sphere = msg.Bounds(type=msg.Bounds.TYPE_SPHERE, points=[Vector3(y=2.5), Vector3(x=0.5)])
    assert found(bounds=sphere) == ["ball"]
    assert call("get_entity_bounds", entity="brick").bounds.points[0] == Vector3(x=0.5, y=1.0, z=1.5)
    assert call("get_entity_info", entity="brick").info.category.category == msg.EntityCategory.CATEGORY_DYNAMIC_OBJECT
    assert call("delete_entity", entity="brick_2").result.result == msg.Result.RESULT_OK
    assert call("delete_entity", entity="brick_2").result.result == msg.Result.RESULT_NOT_FOUND
    assert call("get_spawnables").result.result == msg.Result.RESULT_OK

    feedback, stepper = [], ActionClient(peer.node, SimulateSteps, "/simulate_steps")
    peer.wait_until(stepper.server_is_ready)
    goal = stepper.send_goal_async(SimulateSteps.Goal(steps=5), feedback.append)
    peer.wait_until(goal.done)
    outcome = goal.result().get_result_async()
    peer.wait_until(outcome.done)
    stepper.destroy()
    states = call("get_entities_states").states
    assert (stamp_ns(states[2]), states[2].pose.position.x) == (10 * MS, -9)

    if hasattr(srv.SetEntityState.Request, "set_twist"):
        moving = msg.EntityState()
        moving.twist.linear.y = 2.0
        call("set_entity_state", entity="brick", state=moving, set_twist=True)
        moving.pose.position.z, moving.twist.linear.y = 4.0, 7.0
        assert call("get_entity_state", entity="brick").state.pose.position.x == -9
        call("set_entity_state", entity="brick", state=moving, set_pose=True)
        state = call("get_entity_state", entity="brick").state
        assert (state.pose.position.z, state.twist.linear.y) == (4, 2)
    if hasattr(srv, "SpawnEntities"):
        assert call("get_current_world").world.name == "model"
        reply = call("spawn_entities", spawn_requests=[brick(msg.SpawnEntity, name=name) for name in ("a", "a")])
        assert [each.result.result for each in reply.results] == [msg.Result.RESULT_OK, msg.SpawnResult.NAME_NOT_UNIQUE]
        assert reply.result.result == reply.ENTITIES_SPAWN_FAILED

    call("reset_simulation", scope=srv.ResetSimulation.Request.SCOPE_STATE)
    assert "brick" in found()
    call("reset_simulation", scope=srv.ResetSimulation.Request.SCOPE_SPAWNED)
    assert found() == ["base", "ball"]
