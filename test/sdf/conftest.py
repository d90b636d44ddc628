import pytest

from sensor_sim.loading.sdf.addresses import search_variables


@pytest.fixture(autouse=True)
def no_installed_models(tmp_path, monkeypatch):
    for name in search_variables():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path / "cache"))
