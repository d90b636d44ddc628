"""Small SDF files."""

from sensor_sim.loading.sdf import read_world
from sensor_sim.model.options import WorldOptions

GROUND = "<include><uri>model://ground_plane</uri></include>"


def write_sdf(path, inside, version="1.9"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<sdf version="{version}">{inside}</sdf>')
    return path


def write_world(path, inside, version="1.9"):
    return write_sdf(path, f'<world name="w">{inside}</world>', version)


def write_model(folder, inside='<link name="link"/>', name=None, version="1.9"):
    return write_sdf(folder / "model.sdf", f'<model name="{name or folder.name}">{inside}</model>', version)


def read(folder, inside, version="1.9", **keys):
    return read_world(WorldOptions(file=write_world(folder / "w.sdf", inside, version), **keys))


def include(address, inside="", attributes=""):
    return f"<include {attributes}><uri>{address}</uri>{inside}</include>"


def solid(shape, pose="0 0 0 0 0 0", inside="", name="c"):
    both = f"<pose>{pose}</pose><geometry>{shape}</geometry>"
    return f'<visual name="{name}">{both}</visual><collision name="{name}">{both}{inside}</collision>'


def box(size):
    return f"<box><size>{size}</size></box>"


def ball(radius):
    return f"<sphere><radius>{radius}</radius></sphere>"


def inertial(mass, moment, pose="0 0 0 0 0 0"):
    moments = "".join(f"<{name}>{moment}</{name}>" for name in ("ixx", "iyy", "izz"))
    return f"<inertial><pose>{pose}</pose><mass>{mass}</mass><inertia>{moments}</inertia></inertial>"


def joint(name, kind, parent, child, inside=""):
    return f'<joint name="{name}" type="{kind}"><parent>{parent}</parent><child>{child}</child>{inside}</joint>'


def fixture(name, pose, inside):
    return f'<model name="{name}"><static>1</static><pose>{pose}</pose><link name="link">{inside}</link></model>'


def cart():
    """The inside of a model whose links all have the model's frame, with a skid that is a shape of its base."""
    slippery = "<surface><friction><ode><mu>0</mu><mu2>0</mu2></ode></friction></surface>"
    text = f"""<link name="base">{inertial(2, 0.02, "-0.05 0 0 0 0 0")}{solid(box("0.3 0.2 0.04"))}
      {solid(ball(0.05), "-0.15 0 0 0 0 0", slippery, "skid")}
      <sensor name="laser" type="gpu_lidar"><pose>0 0 0.1 0 0 0</pose><update_rate>10</update_rate><topic>scan</topic>
      <lidar><scan><horizontal><samples>3</samples><min_angle>-0.2</min_angle><max_angle>0.2</max_angle></horizontal>
      </scan><range><min>0.05</min><max>10</max></range></lidar></sensor></link>"""
    for side, y in (("left", 0.15), ("right", -0.15)):
        hub = f"0 {y} 0 -1.5707963 0 0"
        text += f'<link name="{side}_wheel">{inertial(0.2, 2e-4, hub)}{solid(ball(0.05), hub)}</link>'
        text += joint(side, "revolute", "base", f"{side}_wheel", f"<pose>{hub}</pose><axis><xyz>0 0 1</xyz></axis>")
    return f"""{text}<plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left</left_joint><right_joint>right</right_joint></plugin>"""
