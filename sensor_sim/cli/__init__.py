"""The `sensor_sim` command, and the node's."""

from sensor_sim.cli.commands import (
    app,
    check,
    demo,
    init,
    main,
    node_main,
    presets,
    record,
    repair,
    report,
    run,
    rviz,
    sweep,
    video,
)

__all__ = [
    "app",
    "check",
    "demo",
    "init",
    "main",
    "node_main",
    "presets",
    "record",
    "repair",
    "report",
    "run",
    "rviz",
    "sweep",
    "video",
]
