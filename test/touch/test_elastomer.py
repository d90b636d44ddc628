"""The elastomer's markers, against values from Genesis 1.4.5 and the model's own limits."""

import numpy as np
import pytest
from touch_kit import BALL, captured, field, floating, grid_positions, move, on_pad

SAMPLED = (0, 1, 2, 3), (0, 4, 3, 5)  # rows and columns
# Genesis' displacements of those markers of a 6×6 grid, with the ball 3 mm in.
GENESIS_BULGE = [5.35449e-5, 5.84673e-5, 6.10956e-5, 5.71958e-5]
GENESIS_PUSH = {
    "local": [
        (-2.60337e-4, -2.60337e-4),
        (1.70465e-4, -1.70465e-4),
        (5.93594e-5, -5.93594e-5),
        (2.7797e-4, 5.55939e-5),
    ],
    "blended": [(-0.013647, -0.013647), (0.0117815, -0.0117815), (0.00495344, -0.00495344), (0.0176395, 0.00348675)],
    "flowing": [(-1.40423, -1.40423), (1.63089, -1.63089), (0.780629, -0.780629), (2.2664, 0.442992)],
    "bonded": [
        (-1.71554e-3, -1.71554e-3),
        (2.51694e-3, -2.51694e-3),
        (1.25909e-3, -1.25909e-3),
        (3.28174e-3, 6.35958e-4),
    ],
}
PRESSED = floating(BALL, "0 0 .017")
TILE = '<geom type="box" size=".1 .1 .01" friction=".5"/>'


def gel(side=6, **keys):
    return on_pad("elastomer_taxel", side, **keys)


def moved(simulation, name):
    return captured(simulation, name, "displacement")


def test_dilation_is_that_of_genesis_times_one_factor(simulate):
    simulation = simulate(PRESSED, {"local": gel()})
    factor = 0.004**2 * np.sqrt(np.e) * (2 * 700) ** 1.5
    expected = factor * np.column_stack([GENESIS_PUSH["local"], GENESIS_BULGE])
    np.testing.assert_allclose(moved(simulation, "local")[SAMPLED], expected, rtol=2e-5)
    off_centre = [(-3.04924e-4, -2.54874e-4, 5.19716e-5), (1.15862e-4, -1.74321e-4, 5.92984e-5)]
    simulation.set_pose("object", (0.002, 0, 0.017))
    np.testing.assert_allclose(moved(simulation, "local")[SAMPLED][:2], factor * np.array(off_centre), rtol=2e-5)


@pytest.mark.parametrize(
    "name, keys, tolerance",
    [
        ("blended", {"compressibility": 0.5}, 2e-5),
        ("flowing", {"compressibility": 0}, 2e-5),
        ("bonded", {"compressibility": 0, "elastomer_thickness": 0.003}, 0.1),  # Genesis' kernel wraps around its grid
    ],
)
def test_incompressible_flow_has_the_shape_of_genesis(simulate, name, keys, tolerance):
    ratios = moved(simulate(PRESSED, {name: gel(**keys)}), name)[SAMPLED][:, :2] / GENESIS_PUSH[name]
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=tolerance)


@pytest.mark.parametrize("thickness", [0, 0.003])
def test_there_is_no_jump_at_either_end_of_compressibility(simulate, thickness):
    sensors = {f"c{k}": gel(compressibility=c, elastomer_thickness=thickness) for k, c in enumerate((0, 1e-4, 0.9999))}
    simulation = simulate(PRESSED, sensors | {"c3": gel()})
    results = [moved(simulation, f"c{k}") for k in range(4)]
    np.testing.assert_allclose(results[0], results[1], atol=3e-7)
    np.testing.assert_allclose(results[2], results[3], atol=3e-7)
    for result in results:
        assert 0.0002 < np.abs(result).max() < 0.003


def test_a_finer_grid_converges(simulate):
    sides = (15, 45, 135)
    simulation = simulate(PRESSED, {f"g{side}": gel(side, spacing=0.045 / side, lambda_s=5000) for side in sides})
    move(simulation, (0.025, 0, 0), 10)
    coarse, medium, fine = (
        field(simulation, f"g{side}", "displacement")[side // 30 :: side // 15, side // 30 :: side // 15]
        for side in sides
    )
    assert np.abs(medium - fine).max() < min(0.01 * np.abs(fine).max(), np.abs(coarse - fine).max())


@pytest.mark.parametrize(("rows", "method"), [(21, "Convolution"), (13, "DirectSum")])
@pytest.mark.parametrize("keys", [{}, {"compressibility": 0.3, "elastomer_thickness": 0.003, "normal_exponent": 1.5}])
def test_the_fft_and_a_grids_shared_table_equal_the_sum_over_a_free_list(simulate, keys, rows, method):
    keys = keys | {"rows": rows, "probe_radius": [0.01] * 300 + [0] + [0.01] * (rows * 26 - 301), "lambda_d": 9000}
    x, y = np.meshgrid((np.arange(26) - 12.5) * 0.0015, (np.arange(rows) - rows // 2) * 0.002)
    listed = gel(None, probes=np.stack([x, y, 0 * x], axis=-1), **keys)
    simulation = simulate(PRESSED, {"grid": gel(None, columns=26, spacing=[0.0015, 0.002], **keys), "listed": listed})
    assert [type(each).__name__ for each in simulation.sensors["grid"].model._elastomer._fields] == [
        method,
        "DirectSum",
    ]
    move(simulation, (0.02, -0.03, 0), 20)
    on_grid, directly = (field(simulation, name, "displacement") for name in ("grid", "listed"))
    assert np.abs(directly).max() > 0.001 and not on_grid.reshape(-1, 3)[300].any()
    np.testing.assert_allclose(on_grid, directly, atol=2e-8)


def test_markers_follow_what_sticks_until_the_friction_limit(simulate):
    pad = '<geom type="box" size=".04 .04 .01" pos="0 0 -.01" friction=".3"/>'
    sensors = {"own": gel(5, dilate_scale=0), "given": gel(5, dilate_scale=0, friction=0.2, shear_scale=3)}
    simulation = simulate(floating(TILE, "0 0 .008", pad), sensors)

    def middle_after(velocity, steps):
        move(simulation, velocity, steps)
        return np.array([field(simulation, name, "displacement")[2, 2] for name in sensors])

    simulation.step()
    np.testing.assert_allclose(middle_after((0, 0.01, 0), 15), [(0, 3e-4, 0), (0, 9e-4, 0)], atol=1e-9)
    np.testing.assert_allclose(middle_after((0, 0.01, 0), 200)[:, 1], [0.5 * 0.002, 3 * 0.2 * 0.002], rtol=1e-5)
    # Having slipped, they hold on at their new places.
    np.testing.assert_allclose(middle_after((0, -0.01, 0), 15)[:, 1], [7e-4, 3e-4], rtol=1e-4)
    assert not middle_after((0, 0, 0.1), 15).any()
    assert not middle_after((0, 0, -0.1), 15).any()


def test_a_twist_turns_the_markers_about_the_contact(simulate):
    simulation = simulate(floating(TILE, "0 0 .008"), {"gel": gel(5, dilate_scale=0, lambda_s=1e7)})
    simulation.set_velocity("object", (0, 0, 0), (0, 0, 0.1))
    simulation.step(10)
    expected = np.cross((0, 0, 0.002), grid_positions(5))
    np.testing.assert_allclose(field(simulation, "gel", "displacement"), expected, atol=2e-8)


def test_a_reset_or_a_leap_frees_the_anchors_and_a_nudge_does_not(simulate):
    simulation = simulate(floating(TILE, "0 0 .008"), {"gel": gel(5, dilate_scale=0)})
    move(simulation, (0.01, 0, 0), 10)
    simulation.set_pose("object", (0.0005, 0, 0.008))
    assert moved(simulation, "gel")[2, 2, 0] == pytest.approx(0.0005)
    simulation.set_pose("object", (0.03, 0, 0.008))
    assert not moved(simulation, "gel").any()
    move(simulation, (0.01, 0, 0), 10)
    assert moved(simulation, "gel").any()
    simulation.reset()
    assert not moved(simulation, "gel").any()
