import numpy as np
import pytest

from sensor_sim.base.errors import ConfigError
from sensor_sim.control.pose_file import read_poses

W_LAST = "0 1 2 3 0 0 0.6 0.8\n0.5 4 5 6 0.6 0 0 0.8\n"
W_FIRST = "0 1 2 3 0.8 0 0 0.6\n0.5 4 5 6 0.8 0.6 0 0\n"
EUROC = "1403715273262142977,1,2,3,0.8,0,0,0.6,9\n1403715273762142977,4,5,6,0.8,0.6,0,0,nan\n"


def read(folder, text):
    (file := folder / "poses.txt").write_text(text, encoding="utf-8")
    return read_poses(file)


@pytest.mark.parametrize(
    "text",
    [
        W_LAST,
        "# ground truth, with time in seconds\n# timestamp tx ty tz qx qy qz qw\n" + W_LAST,
        "# timestamp(s) tx ty tz qx qy qz qw Pr11 Pr12\n" + W_LAST,
        "# format: timestamp tx ty tz qx qy qz qw Ptx Pty\n" + W_LAST.replace("\n", " 7 7\n"),
        "# time x y z roll pitch yaw\n" + W_LAST,
        "# converted from w x y z to x y z w\n" + W_LAST,
        "# time x y z qw qx qy qz\n" + W_FIRST,
        "Flight 3\nTime X Y Z QW QX QY QZ\n" + W_FIRST,
        "# t [s], px, py, pz, q_w, q_x, q_y, q_z\n" + W_FIRST,
        "# time, position (x y z), quaternion (w, x, y, z)\n" + W_FIRST,
        "# time x y z w x y z\n" + W_FIRST,
        "t,x,y,z,qw,qx,qy,qz\n" + W_FIRST.replace(" ", ","),
        "# id timestamp tx ty tz qx qy qz qw\n1 0 1 2 3 0 0 0.6 0.8\n2 0.5 4 5 6 0.6 0 0 0.8\n",
        "# time(ms) qx qy qz qw x[cm] y[cm] z[cm]\n0 0 0 0.6 0.8 100 200 300\n500 0.6 0 0 0.8 400 500 600\n",
        "# timestamp[ns] x y z qx qy qz qw\n1403715273.25 1 2 3 0 0 0.6 0.8\n1403715273.75 4 5 6 0.6 0 0 0.8\n",
        "# time x y z roll pitch yaw(deg)\n0 1 2 3 0 0 73.7397953\n0.5 4 5 6 1.28700222 0 0\n",
        "#time(ns),px,py,pz,qw,qx,qy,qz,vx\n" + EUROC,
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
        "v_RS_R_x [m s^-1]\n" + EUROC,
        "%time,pose.position.x,pose.position.y,pose.position.z,"
        "pose.orientation.w,pose.orientation.x,pose.orientation.y,pose.orientation.z,frame\n" + EUROC,
    ],
)
def test_poses_read_the_same_in_every_layout(tmp_path, text, caplog):
    times, positions, rotations = read(tmp_path, text)
    assert (times.tolist(), positions.tolist()) == ([0, 0.5], [[1, 2, 3], [4, 5, 6]])
    assert rotations.as_quat() == pytest.approx(np.array([[0, 0, 0.6, 0.8], [0.6, 0, 0, 0.8]]), abs=1e-8)
    assert not caplog.text


@pytest.mark.parametrize("date", ["1403715273.", "1403715273"])
def test_stamps_keep_their_nanoseconds_and_may_repeat(tmp_path, date):
    rows = [f"{date}{nanoseconds},0,0,0,0,0,0\n" for nanoseconds in (262142977, 262142977, 267142978)]
    assert read(tmp_path, "time,x,y,z,roll,pitch,yaw\n" + "".join(rows)).times.tolist() == [0, 0, 0.005000001]


@pytest.mark.parametrize(
    ("interval", "yaws", "turn", "warning"),
    [
        (5, [0, 6.283], 6.283, ""),
        (5, [0, 0, -12.566, -12.566], -12.566, ""),
        (5, [0, 3.142], 3.142, ""),
        (5, [0, -3.142], -3.142, ""),
        (5, [1.57, 3.14, -1.57], 2 * np.pi - 3.14, ""),
        (5, [3.14, 4.71, 0], 2 * np.pi - 3.14, ""),
        (5, [0, 4.71], 4.71, "line 3: yaw goes from 0 to 4.71, which is read as a turn of 4.71"),
        (5, [3, -3], 2 * np.pi - 6, "a turn of 0.283"),
        (5, [0, 90], 90, "If they are degrees"),
        (1, [0] * 40 + [6.283], 6.283 - 2 * np.pi, "line 42"),
        (0.1, [0, 6.283, 0.001], 0.001, ""),
        (0.1, [3.14, -3.14], 2 * np.pi - 6.28, ""),
    ],
)
def test_typed_angles_turn_as_written_and_recorded_ones_wrap(tmp_path, interval, yaws, turn, warning, caplog):
    rows = [f"{row * interval},{row},0,0,0,0,{yaw}\n" for row, yaw in enumerate(yaws)]
    times, positions, rotations = read(tmp_path, "time,x,y,z,roll,pitch,yaw\n" + "".join(rows))
    assert (rotations[:-1].inv() * rotations[1:]).as_rotvec()[:, 2].sum() == pytest.approx(turn)
    assert positions[:, 0] == pytest.approx(times / interval)
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EUROC, "more values than the columns"),
        (EUROC.replace(",9\n", "\n").replace(",nan", ""), "line 1: .* must be in seconds"),
        ("# time x y z(ft) qx qy qz qw v\n" + W_LAST.replace("\n", " 7\n"), "more values than the columns"),
        ("time,x,px,y,z,roll,pitch,yaw\n" + W_LAST.replace(" ", ","), "needs one each of"),
        (W_LAST + "0.4 0 0 0 0 0 0 1\n", "line 3: time is 0.4"),
        ("0 nan nan nan nan nan nan nan\n" + W_LAST, "line 1: x is 'nan'"),
        (W_LAST.replace("0.5", "0"), "at different times"),
    ],
)
def test_ambiguous_poses_are_refused_with_their_cause(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, text)
