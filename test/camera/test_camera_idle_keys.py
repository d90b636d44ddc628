"""Keys that do nothing beside the others' values are warned of."""

import pytest


@pytest.mark.parametrize("aperture", [0.0, 0.01])
def test_a_focus_distance_needs_an_aperture(studio, caplog, aperture):
    studio(renderer="pathtrace", focus_distance=2.0, aperture=aperture)
    assert ("focus_distance" in caplog.text) == (aperture == 0)
