"""A barometer, as a plug-in with a disturbance, a filter, a ROS message of its choice and debug markers."""

import torch

from sensor_sim import messages
from sensor_sim.messages import markers
from sensor_sim.plugin import Branch, NonNegative, Outgoing, Positive, SensorModel, SensorOptions, State

SCALE_HEIGHT = 8434.0  # m, of air at 15 °C


class BarometerOptions(SensorOptions):
    ground_pressure: Positive = 101_325.0
    """At z = 0 [Pa]."""
    gusts: NonNegative = 0.0
    """Standard deviation of the air's own fluctuation, which the filter smooths [Pa]."""
    time_constant: NonNegative = 0.0
    """Of a first-order low-pass filter [s]."""


class Barometer(SensorModel[BarometerOptions], name="barometer"):
    """The pressure of an isothermal atmosphere at the mount."""

    dtype = torch.float64  # float32 would round the height to a millimetre
    default_rate = 50.0

    @classmethod
    def shape(cls, options: BarometerOptions) -> tuple[int, ...]:
        return ()

    def build(self) -> None:
        rows = [(options.ground_pressure, options.gusts, options.time_constant) for options in self.options]
        self.ground_pressure, self.gusts, self.time_constant = torch.tensor(rows, dtype=self.dtype).T

    def measure(self, state: State, out: torch.Tensor) -> None:
        out[...] = self.ground_pressure * torch.exp(-state.position[..., 2] / SCALE_HEIGHT)

    def disturb(self, state: State, value: torch.Tensor) -> None:
        value += self.gusts * state.random.normal("gusts")

    def respond(self, state: State, value: torch.Tensor, branch: Branch) -> None:
        value += torch.exp(-state.dt / self.time_constant) * (branch.previous() - value)

    @classmethod
    def topics(cls, options: BarometerOptions) -> dict[str, str]:
        return {"pressure": "sensor_msgs/msg/FluidPressure"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        return messages.build(
            "sensor_msgs/msg/FluidPressure",
            header=sample.header(),
            fluid_pressure=float(sample.data),
            variance=0.0 if sample.is_truth else sample.options.noise[0] ** 2,
        )

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """An arrow as long as the height that the reading implies."""
        height = SCALE_HEIGHT * (1 - sample.data / sample.options.ground_pressure)
        return markers.spheres((0, 0, 0), 0.02, markers.BLUE) + markers.arrows((0, 0, 0), (0, 0, -height))
