"""What is in the world, for every layer above it: the one view that they have of MuJoCo's model."""

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Points
from sensor_sim.model.blueprint_arrays import Numbers, copied
from sensor_sim.model.blueprint_bodies import (
    Bodies,
    JointKind,
    Joints,
    WorldPoses,
    read_bodies,
    read_body_poses,
    read_joints,
)
from sensor_sim.model.blueprint_looks import (
    Glow,
    Light,
    LightMotion,
    MaterialTable,
    Texture,
    read_headlight,
    read_lights,
    read_materials,
    read_texture,
)
from sensor_sim.model.blueprint_shapes import (
    Flexes,
    GeomKind,
    Geoms,
    HeightField,
    MeshAsset,
    read_flexes,
    read_geoms,
    read_height_field,
    read_mesh,
)
from sensor_sim.model.blueprint_surfaces import SurfaceKind, SurfaceTable, diffuse_surfaces
from sensor_sim.model.surface_options import WeatherOptions

__all__ = ["Blueprint", "GeomKind", "JointKind", "LightMotion", "SurfaceKind", "WorldPoses"]

SharedAssets = tuple[tuple[MeshAsset, ...], tuple[Texture, ...]]


class Blueprint:
    """A read-only description of the bodies, joints, shapes and lights of a world, in all its environments.

    Bodies, joints, geoms, flexes and materials are tables with one array for each property, so that
    `blueprint.geoms.body[geom]` is a geom's body and `len(blueprint.geoms)` is their number. A pose is x, y, z, qx, qy,
    qz, qw. "At rest" is with every joint at the model's reference position.

    A blueprint does not change. A refresh or a spawn makes a new one, with the next `revision`, and builds every sensor
    anew from it. Until then an edit of the model does not show here, except in what is too large to copy: the arrays of
    meshes, height fields and textures, and the answers of the two methods, which ask the model itself.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        revision: int = 0,
        shared: SharedAssets = ((), ()),
        surfaces: SurfaceTable | None = None,
        weather: WeatherOptions | None = None,
    ) -> None:
        """`shared` holds an earlier blueprint's meshes and textures, to serve as the first of this one's."""
        meshes, textures = shared
        self._model, rest = model, _with_joints_at(model, model.qpos0)
        self.revision = revision
        """Counts a world's blueprints, so that what is derived from one can tell when it is out of date."""
        self.bodies: Bodies = read_bodies(model, rest)
        """The links. Body 0 is the world."""
        self.joints: Joints = read_joints(model, rest)
        """The joints of all entities."""
        self.geoms: Geoms = read_geoms(model, rest)
        """The rigid shapes."""
        self.flexes: Flexes = read_flexes(model)
        """The deformable shapes."""
        self.surfaces: SurfaceTable = surfaces or diffuse_surfaces(model.ngeom + model.nflex)
        """Which geoms and flexes are glass, mirrors or retroreflectors, and how much light each reflects."""
        self.weather: WeatherOptions = weather or WeatherOptions()
        """`world.weather`: `visibility` and `rain_rate`, and the `extinction` of light that follows from them."""
        self.meshes: tuple[MeshAsset, ...] = (
            *meshes,
            *(read_mesh(model, mesh) for mesh in range(len(meshes), model.nmesh)),
        )
        """The triangle meshes, which geoms refer to by number."""
        self.height_fields: tuple[HeightField, ...] = tuple(
            read_height_field(model, field) for field in range(model.nhfield)
        )
        """The terrains, which geoms refer to by number."""
        self.textures: tuple[Texture, ...] = (
            *textures,
            *(read_texture(model, texture) for texture in range(len(textures), model.ntex)),
        )
        """The images, which materials refer to by number."""
        self.materials: MaterialTable = read_materials(model, self.textures)
        """How surfaces look."""
        self.lights: tuple[Light, ...] = read_lights(model)
        """The lights, without the headlight."""
        self.headlight: Glow | None = read_headlight(model)
        """The light that shines from every camera along its view, unless the model turns it off."""
        self.centre: Numbers = copied(model.stat.center)
        """The middle of the scene [m]."""
        self.shadow_reach: float = model.stat.extent * model.vis.map.shadowclip
        """How far from the centre a shadow map has to reach [m]."""
        self.substep_s: float = model.opt.timestep
        """How far physics advances at once, which is the world's step over its substeps."""
        self.has_pyramidal_friction: bool = model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL.value
        """Whether a contact's friction is limited by a pyramid, and not by a round cone."""

    def body_poses_at(self, joint_positions: Numbers) -> WorldPoses:
        """Where the bodies are for one row of `World.qpos`. Those that are placed from outside are at rest."""
        return read_body_poses(_with_joints_at(self._model, joint_positions))

    def distances_at_rest(self, origin: Numbers, directions: Points) -> Numbers:
        """How far each of a few rays goes from a point in the world to any geom that is not invisible, or -1."""
        model, rest = self._model, _with_joints_at(self._model, self._model.qpos0)
        return np.array([mujoco.mj_ray(model, rest, origin, ray, None, True, -1, None) for ray in directions])


def _with_joints_at(model: mujoco.MjModel, joint_positions: Numbers) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos = joint_positions
    mujoco.mj_kinematics(model, data)
    return data
