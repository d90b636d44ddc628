"""The `trajectory` section of a rig."""

from sensor_sim.base.options import ExistingFile, Options, Seconds


class TrajectoryOptions(Options):
    file: ExistingFile
    """Poses over time: a TUM or EuRoC file, or a CSV file with `time`, `x`, `y`, `z` and `qx`, `qy`, `qz`, `qw` or
    `roll`, `pitch`, `yaw`."""
    smoothing: Seconds = 0.0
    """Fit the poses with spline knots this far apart [s], to keep measured jitter out of an IMU; 0 passes through
    every pose."""
