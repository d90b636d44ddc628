"""The `world.mesh` section of a parameter file."""

from sensor_sim.base.options import ExistingFile, Options, Positive, Vector3


class MeshWorldOptions(Options):
    scale: Positive = 1.0
    """Metres per unit of the file."""
    xyz: Vector3 = (0.0, 0.0, 0.0)
    """Where the mesh's origin goes [m]."""
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """How it is turned [rad]; a roll of 1.5708 stands a y-up file upright."""
    ground_height: float | None = None
    """The z of the open ground [m]; by default 0, or that of the mesh's lowest floor if it is lower."""
    collision_file: ExistingFile | None = None
    """A simpler mesh to collide with; by default the one that is seen."""
