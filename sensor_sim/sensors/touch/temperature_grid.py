"""The temperatures of a link that is cut into cells."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim import messages
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.messages import markers
from sensor_sim.plugin import (
    ConfigError,
    NonNegative,
    Outgoing,
    Random,
    ReadOnlyWorld,
    SensorModel,
    SensorOptions,
    State,
    unknown_name,
)
from sensor_sim.sensors.touch import views
from sensor_sim.sensors.touch.heat_contacts import contact_conductances
from sensor_sim.sensors.touch.heat_layout import Celsius, HeatLayout, ThermalProperties, lay_out, link_box
from sensor_sim.sensors.touch.heat_network import advance
from sensor_sim.sensors.touch.probes import MOST_PROBES, Flat, ProbeCount, refusal

_DEFAULT = "default"
_MOST_STEPS = 1000  # for one capture; after a longer wait they are longer than those of physics
_BYTES_PER_CELL = 300


class TemperatureGridOptions(SensorOptions):
    """The error keys are the cells' [°C]."""

    grid_size: tuple[ProbeCount, ProbeCount, ProbeCount] = (1, 1, 1)
    """Cells along the link's x, y and z."""
    properties_dict: dict[str, ThermalProperties] = {}  # noqa: RUF012 (pydantic copies it)
    """Materials by link, with `default` for the rest. Another link without one exchanges no heat."""
    ambient_temperature: Celsius = 21.0
    """Of the air and the surroundings [°C]."""
    convection_coefficient: NonNegative = 1.0
    """[W/m² K]"""
    heat_generation: Flat[Annotated[float, Field(ge=-1e12, le=1e12)]] = (0.0,)
    """A source, over each cell's area in x and y [W/m²]: one number, or one for each cell."""
    sensor_time_constant: NonNegative = 0.0
    """The lag of the measured temperature behind the true one [s]."""
    contact_depth_weight: NonNegative = 1.0
    """A factor on the area that a point or line of contact gets from its depth."""
    simulate_all_link_temperatures: bool = False
    """Let the other links warm and cool, each as one mass; otherwise they keep their base temperatures."""
    publish_heatmap: bool = False
    """Also publish the cells of the +z face as an image, from coldest to hottest, on `/NAME/heatmap`."""

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        if (count := math.prod(self.grid_size)) > MOST_PROBES:
            raise ValueError(f"grid_size {list(self.grid_size)} makes {count} cells; the limit is {MOST_PROBES}")
        if len(self.heat_generation) not in (1, count):
            raise ValueError(
                f"heat_generation has {len(self.heat_generation)} numbers; give 1, or {count} for each cell"
            )
        return self

    def reported_links(self) -> list[str]:
        return list(self.properties_dict) if self.simulate_all_link_temperatures else []


class TemperatureGrid(SensorModel[TemperatureGridOptions], name="temperature_grid"):
    """Conduction within a link and through its contacts, with sources, convection and radiation."""

    error_sections = {"temperature": ""}  # noqa: RUF012
    needs_forces = True
    uses_numpy = True
    checks_every_capture = False

    @classmethod
    def resolve(cls, options: TemperatureGridOptions, world: ReadOnlyWorld) -> TemperatureGridOptions:
        """Name every link that takes part, in the model's order."""
        given, links = options.properties_dict, world.names.links
        if unknown := given.keys() - {_DEFAULT, *links}:
            raise ConfigError(f"properties_dict: {unknown_name('link', min(unknown), [_DEFAULT, *links])}")
        named = [link for link in links if link in given or link == options.link or _DEFAULT in given]
        default = given.get(_DEFAULT, ThermalProperties())
        return options.model_copy(update={"properties_dict": {link: given.get(link, default) for link in named}})

    @classmethod
    def shape(cls, options: TemperatureGridOptions) -> Any:
        return {"temperature": options.grid_size, "link_temperature": (len(options.reported_links()),)}

    @classmethod
    def working_bytes(cls, options: TemperatureGridOptions, n_envs: int) -> int:
        return math.prod(options.grid_size) * (_BYTES_PER_CELL + 16 * n_envs)

    def build(self) -> None:
        self._reported = [[self.world.names.body(link) for link in each.reported_links()] for each in self.options]
        self._layouts = [self._lay_out(sensor) for sensor in range(len(self.options))]
        initial = np.array([layout.initial for layout in self._layouts])
        self._celsius, self._lagging = (
            self.memory_array(name, initial.shape[1:], initial, bodies="rows") for name in ("true", "lagging")
        )
        self._reached_ns = self.memory_array("reached", (), 0, np.int64)

    def _lay_out(self, sensor: int) -> HeatLayout:
        options, body, names = self.options[sensor], int(self.bodies[sensor]), self.world.names
        if (box := link_box(self.world.blueprint, body)) is None:
            raise refusal(self.names[sensor], "link", f"{options.link!r} has no geoms with a volume to cut into cells")
        return lay_out(
            self.world.blueprint,
            body,
            box,
            options.grid_size,
            {names.body(link): properties for link, properties in options.properties_dict.items()},
            [other for other in self._reported[sensor] if other != body],
            np.resize(options.heat_generation, math.prod(options.grid_size)),
            options.convection_coefficient,
            options.contact_depth_weight,
        )

    def reset(self, envs: EnvIndices, random: Random) -> None:
        self._reached_ns[envs] = self.world.time_ns

    def skips(self, stage: str) -> bool:
        return stage == "disturb" and not any(options.sensor_time_constant for options in self.options)

    def measure(self, state: State, out: Any) -> None:
        first_cell = len(self.world.blueprint.bodies)
        contacts, ages, bodies = state.contacts, state.contact_age, state.bodies
        for sensor, (options, layout) in enumerate(zip(self.options, self._layouts, strict=True)):
            for env, elapsed_ns in enumerate((state.time_ns - self._reached_ns[:, sensor]).tolist()):
                if elapsed_ns > 0:  # in the steps of physics, so that the rate does not change the response
                    steps = min(math.ceil(elapsed_ns / self.world.step_ns), _MOST_STEPS)
                    within = layout.pairs, layout.conductances
                    paths = contact_conductances(layout.links, contacts, env, ages[env], bodies[env], *within)
                    timing = elapsed_ns / steps / 1e9, steps, options.sensor_time_constant
                    temperatures = self._celsius[env, sensor], self._lagging[env, sensor]
                    advance(layout.masses, *paths, options.ambient_temperature, *timing, *temperatures)
            if self._reported[sensor]:
                self._celsius[:, sensor, self.bodies[sensor]] = self._celsius[:, sensor, first_cell:].mean(axis=1)
                out.link_temperature[:, sensor] = self._celsius[:, sensor, self._reported[sensor]]
        self._reached_ns.fill(state.time_ns)
        out.temperature[:] = self._celsius[..., first_cell:].reshape(out.temperature.shape)

    def disturb(self, state: State, value: Any) -> None:
        value.temperature[:] = self._lagging[..., len(self.world.blueprint.bodies) :].reshape(value.temperature.shape)

    @classmethod
    def topics(cls, options: TemperatureGridOptions) -> dict[str, str]:
        heatmap = {"heatmap": "sensor_msgs/msg/Image"} if options.publish_heatmap else {}
        return {"temperatures": "sensor_sim/msg/TemperatureGrid", **heatmap}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        if output == "heatmap":
            return views.heatmap(sample, self._levels(sample, sample.data.temperature[:, :, -1].T))
        return messages.build(
            "sensor_sim/msg/TemperatureGrid",
            header=sample.header(),
            size=sample.options.grid_size,
            positions=self._centres(sample),
            temperatures=sample.data.temperature,
            links=sample.options.reported_links(),
            link_temperatures=sample.data.link_temperature,
        )

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        links = self._layouts[sample.sensor_index].links
        radius = 0.6 * links.sizes[links.body].min()  # enough to show through the link's surface
        return views.heat_spheres(self._centres(sample), self._levels(sample, sample.data.temperature), radius)

    def _centres(self, sample: Outgoing) -> Array:
        mount = sample.options.mount()
        return (self._layouts[sample.sensor_index].centres - mount[:3]) @ rotation_matrices(mount[3:])

    def _levels(self, sample: Outgoing, celsius: Array) -> Array:
        rises, errors = celsius - celsius.min(), sample.options.model_copy(update={"bias": (0.0,)})
        return views.fractions(rises, views.scale_above_noise(rises, errors, self.period))
