"""Closed-loop control and the services, from a second process."""

import math

import pytest
from stream_kit import MS, ROVER, ns, read_bag, stamp_ns, write_parameters

WALL_X = 1.5
YARD = f"""
<mujoco>
  <worldbody><geom type="plane" size="5 5 1"/><geom type="box" pos="{WALL_X + 0.1} 0 0.5" size="0.1 2 0.5"/></worldbody>
</mujoco>
"""
SCAN, ODOMETRY, JOINTS = "sensor_msgs/msg/LaserScan", "nav_msgs/msg/Odometry", "sensor_msgs/msg/JointState"


@pytest.fixture
def rover(peer, tmp_path):
    """The shipped xacro, with its <gazebo> sensors and drive, paused in front of a wall and recording."""
    truth = {"type": "odometry", "link": "base_link", "origin": "world", "rate": 50}
    settings = {"start_time": 1, "start_paused": True, "real_time_factor": 2, "sensors": {"truth": truth}}
    file = write_parameters(tmp_path, YARD, robots={"rover": ROVER}, **settings)
    return peer.start("sensor_sim.cli", "run", file, "--record", tmp_path / "bag")


def range_ahead(scan):
    return scan.ranges[round(-scan.angle_min / scan.angle_increment)]


def test_a_controller_drives_the_rover_and_stops_it_before_the_wall(peer, rover):
    from geometry_msgs.msg import Twist, TwistStamped
    from sensor_msgs.msg import JointState, LaserScan
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    truth, joints = peer.collect("/truth/odom", ODOMETRY), peer.collect("/joint_states", JOINTS)
    velocity = peer.publisher("/cmd_vel", Twist)

    def control(scan):
        command = Twist()
        command.linear.x = min(0.6, 1.5 * (range_ahead(scan) - 0.5))
        velocity.publish(command)

    controller = peer.node.create_subscription(LaserScan, "/scan", control, 1)
    peer.trigger("resume")
    peer.wait_until(lambda: truth and truth[-1].pose.pose.position.x > 0.5 and truth[-1].twist.twist.linear.x < 0.01)
    peer.wait_until(lambda: abs(truth[-1].pose.pose.position.x - (WALL_X - 0.5)) < 0.03)
    assert max(each.pose.pose.position.x for each in truth) < WALL_X - 0.2  # its nose never touched
    peer.node.destroy_subscription(controller)
    peer.node.destroy_publisher(velocity)

    def tilt():
        return joints[-1].position[joints[-1].name.index("camera_tilt")]

    turn = TwistStamped()
    turn.twist.angular.z = 1.0
    peer.publisher("/cmd_vel", TwistStamped).publish(turn)
    peer.wait_until(lambda: any(each.twist.twist.angular.z > 0.9 for each in truth[-50:]))
    commands = peer.publisher("/joint_commands", JointState)
    commands.publish(JointState(name=["camera_tilt"], position=[math.inf]))
    commands.publish(JointState(name=["camera_tilt"], position=[0.4]))
    peer.wait_until(lambda: abs(tilt() - 0.4) < 0.01)
    point = JointTrajectoryPoint(positions=[-0.2])
    point.time_from_start.nanosec = 400 * MS
    peer.publisher("/joint_trajectory", JointTrajectory).publish(
        JointTrajectory(joint_names=["camera_tilt"], points=[point])
    )
    peer.wait_until(lambda: abs(tilt() + 0.2) < 0.01)
    assert peer.stop(rover) == 0 and "refused: the position of 'camera_tilt'" in peer.output


def test_a_lockstep_run_repeats_bit_for_bit(peer, rover, tmp_path):
    from geometry_msgs.msg import Twist

    from sensor_sim.msg import RobotCommand
    from sensor_sim.srv import Reset, Step

    scans = peer.collect("/scan", SCAN)
    peer.wait_for_node(["/scan"])
    for _ in range(2):
        scans.clear()
        twist = Twist()
        for turn in range(1, 7):
            reply = peer.call("/sensor_sim/step", Step, steps=50, commands=[RobotCommand(cmd_vel=[twist])])
            assert reply.success and ns(reply.time) == (1000 + 100 * turn) * MS
            peer.wait_until(lambda turn=turn: len(scans) >= turn)
            twist.linear.x = twist.angular.z = range_ahead(scans[turn - 1]) / 3  # noise and all
        assert ns(peer.call("/sensor_sim/reset", Reset, rewind=True).time) == 1000 * MS
        peer.drain()
    assert peer.stop(rover) == 0
    first = read_bag(tmp_path / "bag")
    assert first == read_bag(tmp_path / "bag_2")
    assert len({data[-48:] for _, topic, data in first if topic == "/applied/cmd_vel"}) == 6


def test_a_step_waits_for_the_awaited_subscribers(peer, tmp_path):
    from sensor_sim.srv import Step

    sensors = {"imu": {"type": "imu", "link": "rim"}}
    file = write_parameters(tmp_path, start_paused=True, wait_for_subscribers="imu/data", sensors=sensors)
    peer.start("sensor_sim.cli", "run", file)
    refusal = peer.call("/sensor_sim/step", Step)
    assert "nothing subscribes to /imu/data" in refusal.message and ns(refusal.time) == 0
    call = peer.send("/sensor_sim/step", Step, steps=5)
    peer.listen(0.2)
    imu = peer.collect("/imu/data", "sensor_msgs/msg/Imu")
    peer.wait_until(lambda: call.done() and imu and stamp_ns(imu[-1]) == 10 * MS)
    assert call.result().success and [stamp_ns(each) for each in imu] == [2 * MS * index for index in range(6)]


def test_an_answer_need_not_wait_for_the_next_message(peer, tmp_path):
    from sensor_msgs.msg import JointState

    arm = '<mujoco><worldbody><body><joint name="hinge"/><geom size=".1"/></body></worldbody></mujoco>'
    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, arm, real_time_factor=0.2))
    applied, commands = peer.collect("/applied/joint_commands", JOINTS), peer.publisher("/joint_commands", JointState)
    peer.node.create_subscription(
        JointState, "/joint_states", lambda _: commands.publish(JointState(name=["hinge"], effort=[0.1])), 1
    )
    peer.wait_until(lambda: len(applied) > 30)
    # All messages come at multiples of 10 ms.
    assert any(stamp_ns(each) % (10 * MS) for each in applied)


def test_services_and_parameters(peer, tmp_path):
    from geometry_msgs.msg import Point, Pose
    from rcl_interfaces.srv import DescribeParameters, ListParameters, SetParameters
    from rclpy.parameter import Parameter
    from std_srvs.srv import Trigger

    from sensor_sim.srv import Reset, SetPose, Step

    file = write_parameters(tmp_path, start_paused=True, sensors={"imu": {"type": "imu", "link": "rim"}})
    node = peer.start("sensor_sim.cli", "run", file)
    imu, joints = peer.collect("/imu/data", "sensor_msgs/msg/Imu"), peer.collect("/joint_states", JOINTS)
    tf = peer.collect("/tf", "tf2_msgs/msg/TFMessage")
    peer.wait_for_node(["/imu/data", "/joint_states", "/tf"])

    def set_parameter(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return peer.call("/sensor_sim/set_parameters", SetParameters, parameters=parameters).results[0]

    names = peer.call("/sensor_sim/list_parameters", ListParameters).result.names
    assert {"seed", "world.file", "tf.rate", "sensors.imu.gyroscope.noise_density"} <= set(names)
    described = peer.call("/sensor_sim/describe_parameters", DescribeParameters, names=names).descriptors
    assert {each.name for each in described if not each.description} <= {"use_sim_time"}
    assert not set_parameter("sensors.imu.rate", 50.0).successful
    assert "greater than or equal to 0" in set_parameter("real_time_factor", -1.0).reason
    assert set_parameter("real_time_factor", 0).successful and set_parameter("sensors.imu.gyroscope.bias", 2).successful

    assert ns(peer.call("/sensor_sim/step", Step, steps=50).time) == 100 * MS
    peer.wait_until(lambda: len(imu) == 51 and len(joints) == 11)
    assert (imu[-1].angular_velocity.z, joints[-1].position[0]) == pytest.approx((3.0, 0.1))
    assert ns(peer.call("/sensor_sim/reset", Reset).time) == 100 * MS
    peer.wait_until(lambda: len(joints) == 12)
    assert (stamp_ns(joints[-1]), joints[-1].position[0]) == (100 * MS + 1, 0)
    assert "Did you mean 'ball'" in peer.call("/sensor_sim/set_pose", SetPose, body="bal").message
    assert peer.call("/sensor_sim/set_pose", SetPose, body="ball", pose=Pose(position=Point(z=7.0))).success
    peer.wait_until(lambda: tf[-1].transforms[-1].transform.translation.z == 7)
    peer.trigger("resume")
    assert "pause it" in peer.call("/sensor_sim/step", Step).message

    calls = [("pause", Trigger, {}), ("step", Step, {"steps": 5}), ("reset", Reset, {"rewind": True})]
    calls += [("resume", Trigger, {}), ("reset", Reset, {}), ("set_pose", SetPose, {"body": "ball"})]
    futures = [peer.send(f"/sensor_sim/{name}", kind, **fields) for name, kind, fields in calls * 8]
    peer.wait_until(lambda: all(future.done() for future in futures))
    peer.trigger("pause")
    peer.send("/sensor_sim/step", Step, steps=2**32 - 1)
    peer.listen(0.2)
    assert peer.stop(node) == 0 and "Traceback" not in peer.output


def test_the_standard_services(peer, tmp_path):
    srv = pytest.importorskip("simulation_interfaces.srv", reason="simulation_interfaces comes with a full ROS install")
    from simulation_interfaces.msg import EntityState, Result, SimulationState

    node = peer.start("sensor_sim.cli", "run", write_parameters(tmp_path))

    def set_state(state):
        reply = peer.call("/set_simulation_state", srv.SetSimulationState, state=SimulationState(state=state))
        return reply.result.result

    assert peer.call("/get_simulator_features", srv.GetSimulatorFeatures).features.features
    assert peer.call("/step_simulation", srv.StepSimulation).result.result == Result.RESULT_OPERATION_FAILED
    assert set_state(SimulationState.STATE_PLAYING) == srv.SetSimulationState.Response.ALREADY_IN_TARGET_STATE
    assert set_state(SimulationState.STATE_STOPPED) == Result.RESULT_OK
    assert peer.call("/get_simulation_state", srv.GetSimulationState).state.state == SimulationState.STATE_STOPPED
    flags = {name: True for name in ("set_pose", "set_twist") if hasattr(srv.SetEntityState.Request, name)}
    thrown = EntityState()
    thrown.twist.linear.x = 2.0
    reply = peer.call("/set_entity_state", srv.SetEntityState, entity="ball", state=thrown, **flags)
    assert reply.result.result == Result.RESULT_OK
    assert peer.call("/step_simulation", srv.StepSimulation, steps=50).result.result == Result.RESULT_OK
    state = peer.call("/get_entity_state", srv.GetEntityState, entity="ball").state
    assert (stamp_ns(state), state.pose.position.x) == (100 * MS, pytest.approx(0.2))
    assert peer.call("/reset_simulation", srv.ResetSimulation).result.result == Result.RESULT_OK
    assert peer.call("/get_entity_state", srv.GetEntityState, entity="ball").state.pose.position.y == 2
    assert peer.call("/get_entity_state", srv.GetEntityState, entity="x").result.result == Result.RESULT_NOT_FOUND
    set_state(SimulationState.STATE_QUITTING)
    assert node.wait() == 0


def test_a_sensor_on_a_command_topic_is_refused(peer, tmp_path):
    file = write_parameters(tmp_path, sensors={"imu": {"type": "imu", "topics": {"data": "joint_commands"}}})
    assert peer.start("sensor_sim.cli", "run", file, "--duration=0.01").wait(300) == 2
    assert "/joint_commands takes a robot's commands" in peer.output


def test_a_step_with_one_bad_command_applies_none(peer, rover):
    from geometry_msgs.msg import Twist, Vector3
    from sensor_msgs.msg import JointState

    from sensor_sim.msg import RobotCommand
    from sensor_sim.srv import Step

    truth = peer.collect("/truth/odom", ODOMETRY)
    drive = RobotCommand(cmd_vel=[Twist(linear=Vector3(x=0.5))])
    misspelt = RobotCommand(joints=JointState(name=["camera_tlit"], position=[0.1]))
    assert "camera_tlit" in peer.call("/sensor_sim/step", Step, steps=1, commands=[drive, misspelt]).message
    peer.trigger("resume")
    peer.wait_until(lambda: truth and stamp_ns(truth[-1]) > 1500 * MS)
    assert abs(truth[-1].pose.pose.position.x) < 0.01
