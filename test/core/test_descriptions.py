"""A field's docstring is its description, as pydantic itself would read it."""

import pkgutil
from importlib import import_module

import pydantic
from pydantic._internal._docs_extraction import extract_docstrings_from_cls

import sensor_sim
from sensor_sim.base.options import Options


def subclasses(parent):
    return {each for child in parent.__subclasses__() for each in (child, *subclasses(child))}


def test_every_key_of_ours_has_the_description_that_pydantic_reads():
    for module in pkgutil.walk_packages(sensor_sim.__path__, "sensor_sim."):
        if module.name.endswith("options"):
            import_module(module.name)
    import_module("sensor_sim.stream")
    compared = 0
    for options in (each for each in subclasses(Options) if each.__module__.startswith("sensor_sim.")):
        for key, text in extract_docstrings_from_cls(options, use_inspect=True).items():
            if key in options.model_fields:
                assert options.model_fields[key].description == text, (options, key)
                compared += 1
    assert compared > 300


def test_a_plug_ins_keys_are_described_in_any_layout():
    class ThermometerOptions(sensor_sim.SensorOptions):
        gain: float = 1.0
        # A comment may come between.
        "Volts for each kelvin."
        offset: float = pydantic.Field(0.0, description="Given.")
        """Not this."""
        plain: int = 0

    keys = ThermometerOptions.model_json_schema()["properties"]
    assert [keys[key].get("description") for key in ("gain", "offset", "plain")] == [
        "Volts for each kelvin.",
        "Given.",
        None,
    ]
    assert keys["rate"]["description"] == sensor_sim.SensorOptions.model_fields["rate"].description
