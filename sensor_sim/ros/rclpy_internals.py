"""Every use of rclpy's private parts.

pyproject.toml pins the version that pip installs. A sourced ROS brings its own, so a lack is reported when it is met.
"""

from rclpy.action.server import GoalEvent, ServerGoalHandle
from rclpy.node import Node
from rclpy.parameter import Parameter

from sensor_sim.base.errors import SimulationError


def undeclared_overrides(node: Node) -> dict[str, Parameter]:
    """The parameters given to a node. rclpy shows them only once they are declared, which fixes their types."""
    try:
        return node._parameter_overrides
    except AttributeError:
        raise SimulationError("this rclpy has no Node._parameter_overrides: use that of ROS 2 Jazzy") from None


def begin_canceling(goal: ServerGoalHandle) -> None:
    """Let a goal end as canceled though no client asked for that, as rclcpp lets it."""
    try:
        goal._update_state(GoalEvent.CANCEL_GOAL)
    except AttributeError:
        raise SimulationError("this rclpy has no ServerGoalHandle._update_state: use that of ROS 2 Jazzy") from None
