"""The `sensor_sim` command, and the node's."""

from sensor_sim.cli.commands import app, main, node_main

__all__ = ["app", "main", "node_main"]
