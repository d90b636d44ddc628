import numpy as np
import pytest
from object_kit import CRATE, SQUARE, advance, path, state, track, turn_between, yaw

from sensor_sim import ConfigError

STRAIGHT = "time,x,y\n0,0,0\n10,5,0\n"


@pytest.mark.parametrize("substeps", [1, 3])
def test_a_loop_round_a_circle_has_true_velocities_and_accelerations_across_its_seam(place, substeps):
    rate, times = np.pi, np.linspace(0, 2, 41)
    rows = "".join(f"{t},{np.cos(rate * t)},{np.sin(rate * t)},0.5,{rate * t}\n" for t in times)
    cart = CRATE | {"path": path("time,x,y,z,yaw\n" + rows, loop=True)}
    sim = place(
        {"cart": cart}, world={"substeps": substeps}, sensors={"imu": {"type": "imu", "link": "cart", "rate": 500}}
    )
    advance(sim, 1.9)
    states = track(sim, ["cart"], 0.2)[:, 0]
    angles = rate * (1.9 + 0.002 * np.arange(1, 101))
    x, y, zero = np.cos(angles), np.sin(angles), 0 * angles
    np.testing.assert_allclose(states[:, :3].T, [x, y, zero + 0.5], atol=1e-6)
    np.testing.assert_allclose(states[:, 7:].T, [-rate * y, rate * x, zero, zero, zero, zero + rate], atol=1e-5)
    assert turn_between(yaw(states), angles).max() < 1e-6
    np.testing.assert_allclose(sim.sensors["imu"].read().data.linear_acceleration[0], (-(rate**2), 0, 9.81), atol=0.05)


def test_it_waits_for_its_first_row_and_stays_at_its_last(place):
    keys = {"xyz": [0, 1, 0.1], "rpy": [0, 0, 0.5], "path": path("Time (ms);X (cm);Y\n1000;0;0\n2000;100,0;0\n")}
    states = track(place({"cart": CRATE | keys}), ["cart"], 2.5, 0.5)[:, 0]
    np.testing.assert_allclose(states[:, :3], [(x, 1, 0.1) for x in (0, 0, 0.5, 1, 1)], atol=0.005)
    np.testing.assert_allclose(yaw(states), 0.5, atol=1e-9)


def test_it_pushes_and_carries_what_is_loose_and_passes_through_what_is_fixed(place):
    sim = place(
        {
            "cart": CRATE | {"xyz": [0, 0, 0.09], "path": path(STRAIGHT)},
            "oncoming": CRATE | {"xyz": [1, 0, 0.09], "path": path("time,x,y\n0,0,0\n10,-15,0\n", "back.csv")},
            "far_cart": CRATE | {"xyz": [0, 2, 0.1], "path": path(STRAIGHT)},
            "wall": CRATE | {"xyz": [0.6, 0, 0.1], "static": True},
            "load": CRATE | {"size": [0.1, 0.1, 0.04], "xyz": [0, 2, 0.22]},
            "heavy": CRATE | {"mass": 200, "xyz": [0.6, 2, 0.1]},
        }
    )
    advance(sim, 1.5)
    assert state(sim, "cart")[[0, 1, 2, 7]] == pytest.approx((0.75, 0, 0.09, 0.5), abs=1e-8)
    assert state(sim, "far_cart")[[0, 1, 2, 7]] == pytest.approx((0.75, 2, 0.1, 0.5), abs=1e-4)
    assert state(sim, "load")[[2, 7]] == pytest.approx((0.22, 0.5), abs=0.005)
    assert state(sim, "heavy")[0] == pytest.approx(0.75 + 0.4, abs=0.02)


def test_a_path_elsewhere_does_not_loosen_the_solver(place):
    stack = {f"crate_{level}": CRATE | {"xyz": [0.03 * level, 3, 0.11 + 0.21 * level]} for level in range(3)}
    alone, beside = place(stack), place(stack | {"cart": CRATE | {"path": path(STRAIGHT)}})
    for sim in (alone, beside):
        sim.world.model.body("crate_0").mass *= 2
        sim.refresh()
        advance(sim, 0.3)
    assert beside.world.model.stat.meaninertia == pytest.approx(alone.world.model.stat.meaninertia)
    np.testing.assert_allclose(state(beside, "crate_2"), state(alone, "crate_2"), atol=1e-7)


def test_a_loop_that_is_not_closed_jumps_back_with_a_warning(place, caplog):
    sim = place({"cart": CRATE | {"path": path("time,x,y\n0,0,0\n0.5,1,0\n", loop=True)}})
    advance(sim, 0.6)
    assert state(sim, "cart")[[0, 7]] == pytest.approx((0.2, 2))
    assert "the path of 'cart' ends 1.00 m" in caplog.text


def test_refusals(place):
    with pytest.raises(ConfigError, match=r"objects\.cart: .*columns time, x, y, heading, but a path has"):
        place({"cart": CRATE | {"path": path("time,x,y,heading\n0,0,0,0\n1,1,0,0\n")}})
    with pytest.raises(ConfigError, match="'cart' follows a path"):
        place({"cart": CRATE | {"path": path(SQUARE)}}).set_pose("cart", (0, 0, 0))


@pytest.mark.parametrize("later", [4, 4.001, 4.009])
def test_two_rows_at_one_time_are_a_jump_and_spoil_neither_leg(place, caplog, later):
    sim = place({"cart": CRATE | {"path": path(f"time,x,y\n0,0,0\n4,4,0\n{later},4,10\n8,0,10\n")}})
    positions = track(sim, ["cart"], 6, 2.0)[[0, 2], 0, :2]
    np.testing.assert_allclose(positions, [(2, 0), (2, 10)], atol=0.03)
    assert caplog.messages == []


def test_a_row_that_is_missed_is_named(place, caplog):
    place({"cart": CRATE | {"path": path("time,x,y\n0,0,0\n4,4,0\n4.001,4,5\n4.002,4,10\n8,0,10\n")}})
    assert "'cart' misses the row of its path at 4.00" in caplog.text
