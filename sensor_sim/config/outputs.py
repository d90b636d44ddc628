"""The settings of what is published beside the sensors."""

from typing import Annotated, Literal

from pydantic import Field

from sensor_sim.base.options import Options

_Rate = Annotated[float, Field(ge=1e-3, le=1e4)]


class TfOptions(Options):
    rate: _Rate = 100.0
    """How often the moving frames are published [Hz]."""
    base: Literal["truth", "odometry", "none"] = "truth"
    """What places a robot's base: `truth` (world → base), `odometry` (odom → base, from the wheels) or `none`."""
    links: bool = True
    """Whether a robot's links below its base get frames. Turn it off beside robot_state_publisher."""
    per_robot: bool = False
    """Whether each robot has `tf` and `tf_static` in its namespace, and frames with no prefix, as in nav2's fleets."""


class JointStateOptions(Options):
    enabled: bool = True
    """Whether `joint_states` is published."""
    rate: _Rate = 100.0
    """How often it is published [Hz]."""


class Qos(Options):
    """What a publisher offers."""

    reliability: Literal["reliable", "best_effort"] = "reliable"
    """Whether lost messages are sent again."""
    durability: Literal["volatile", "transient_local"] = "volatile"
    """Whether a subscriber that joins late gets the kept messages."""
    history: Literal["keep_last", "keep_all"] = "keep_last"
    """Whether `depth` limits what is kept. With `keep_all`, a slow reliable subscriber can hold up the clock."""
    depth: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    """How many messages are kept; by default a second's worth, from 10 to 1000."""


class QosOverride(Options):
    publisher: Qos
    """The policies that differ from the topic's own."""
