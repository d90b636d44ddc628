"""A <model> or <world> with its includes read, and every frame in it placed by SDF's rules."""

import dataclasses
from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array, compose, relative_pose, rotation_matrices
from sensor_sim.loading.sdf.document import SdfJoint, SdfLink, SdfModel, SdfPart
from sensor_sim.loading.sdf.files import SdfFiles
from sensor_sim.loading.sdf.population import population_offsets, population_size
from sensor_sim.loading.sdf.values import NO_OFFSET, is_true, numbers_of, text_of, written_pose

MOST_LEVELS = 32
MOST_MODELS = 20_000
_LONGEST_CHAIN = 200
_LEVEL_AXLE = 0.5  # the sine of its steepest slope
_WHEEL_TAGS = ("left_joint", "right_joint", "leftJoint", "rightJoint")


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """A model within a scope."""

    name: str
    scope: "Scope"
    placed_by: Element
    """The element whose <pose> counts: the <include>, or the <model>."""
    placement_frame: str
    static: bool
    plugins: tuple[Element, ...]
    """Those that the <include> adds."""
    is_merged: bool
    offset: Array | None = None
    """From the pose of a <population> to this copy."""

    @property
    def prefix(self) -> str:
        return "" if self.is_merged else f"{self.name}::"


class Scopes:
    """Resolves each <model> element once, however often it is included."""

    def __init__(self, files: SdfFiles) -> None:
        self.files = files
        self._resolved: dict[Element, Scope] = {}
        self._open: list[Element] = []

    def of(self, element: Element) -> "Scope":
        if element not in self._resolved:
            if element in self._open:
                paths = [self.files.source(each).path for each in self._open[self._open.index(element) :]]
                raise ConfigError(f"a model includes itself: {' includes '.join(map(str, [*paths, paths[0]]))}")
            if len(self._open) > MOST_LEVELS:
                raise ConfigError(f"models are nested or included more than {MOST_LEVELS} deep")
            self._open.append(element)
            try:
                self._resolved[element] = Scope(element, self)
            except ConfigError as error:
                if len(self._open) == 1 or str(error).startswith("model "):
                    raise
                path = self.files.source(element).path
                raise ConfigError(f"model {element.get('name')!r} in {path}: {error}") from None
            finally:
                self._open.pop()
        return self._resolved[element]


class Scope:
    """Poses are in the frame of the scope's own element."""

    def __init__(self, element: Element, scopes: Scopes) -> None:
        self.element, self._scopes, self._files = element, scopes, scopes.files
        self._own_frame = "world" if element.tag == "world" else "__model__"
        self.members: dict[str, Member] = {}
        self.model_count = 1
        self._loose: list[tuple[str, Element, Element]] = []
        for child in element:
            if child.tag == "population":
                self._populate(child)
            else:
                self._add(child)
        for inserted in element.iterfind("state/insertions/*"):
            if inserted.get("name") not in self.members:
                self._add(inserted)
        # Before SDF 1.7 a link and a joint could share a name, which then means the link.
        self._frames = {
            each.get("name", ""): each for tag in ("frame", "joint", "link") for each in element.iterfind(tag)
        }
        self._poses: dict[str, Array] = {self._own_frame: NO_OFFSET, "": NO_OFFSET}
        self._placing: list[str] = []
        self.links = [self._link(link) for link in element.iterfind("link")]
        self.joints = [joint for each in element.iterfind("joint") for joint in self._joint(each)]
        self.plugins = [("", plugin) for plugin in element.iterfind("plugin")]
        self.loose = [SdfPart(name, each, self.placed(placed_by, "")) for name, each, placed_by in self._loose]
        """The lights and actors that are on no link."""
        if element.tag == "model":
            for member in self.members.values():
                self._take_in(member)

    def model(self, member: Member) -> SdfModel:
        """One of the members, as a top model."""
        inner, first = member.scope, member.scope.attached_link("")
        links = [dataclasses.replace(link, static=True) if member.static else link for link in inner.links]
        links.sort(key=lambda link: link.name != first)
        plugins = (*inner.plugins, *(("", plugin) for plugin in member.plugins))
        pose = self.member_pose(member)
        return SdfModel(member.name, inner.element, pose, tuple(links), tuple(inner.joints), plugins)

    def member_pose(self, member: Member) -> Array:
        pose = self.placed(member.placed_by, "")
        if member.offset is not None:  # The copies are not turned with their region.
            return np.array([*compose(pose, np.array([*member.offset, *NO_OFFSET[3:]]))[:3], *NO_OFFSET[3:]])
        if member.placement_frame:
            return compose(pose, relative_pose(member.scope.pose(member.placement_frame), NO_OFFSET))
        return pose

    def placed(self, owner: Element, default_frame: str) -> Array:
        frame, pose = written_pose(owner)
        return compose(self.pose(frame or default_frame), pose) if frame or default_frame else pose

    def pose(self, name: str) -> Array:
        """Of a link, joint, frame or nested model, or of one within a nested model."""
        if name not in self._poses:
            if len(self._placing) > _LONGEST_CHAIN:
                raise ConfigError(f"the pose of {self._placing[0]!r} goes through more than {_LONGEST_CHAIN} frames")
            if name in self._placing:
                raise ConfigError(f"the poses of these frames never lead to the model's: {', '.join(self._placing)}")
            self._placing.append(name)
            if (frame := self._frames.get(name)) is not None:
                self._poses[name] = self.placed(frame, _attached_to(frame))
            elif within := self._within(name):
                self._poses[name] = compose(self.member_pose(within[0]), within[0].scope.pose(within[1]))
            elif name == self.element.get("name"):
                self._poses[name] = NO_OFFSET
            elif self._files.missing:
                # The frame may be in a model that was not found, which is the fault to report.
                self._files.note_no_effect(f"the unknown frame {name!r}")
                self._poses[name] = NO_OFFSET
            else:
                raise ConfigError(unknown_name("frame", name, [*self._frames, *self.members, self._own_frame]))
            self._placing.pop()
        return self._poses[name]

    def has(self, name: str) -> bool:
        return name in ("", self._own_frame) or name in self._frames or self._within(name) is not None

    def attached_link(self, name: str) -> str | None:
        """The link that a frame moves with; None if there is none."""
        for _ in range(len(self._frames) + 2):
            if name == "world" and name not in self._frames:
                return name
            if name in ("", self._own_frame):
                links = (link.get("name", "") for link in self.element.iterfind("link"))
                nested = (each for each, member in self.members.items() if member.scope.links)
                name = self.element.get("canonical_link") or next(links, "") or next(nested, "")
            elif (frame := self._frames.get(name)) is None:
                within = self._within(name)
                link = within[0].scope.attached_link(within[1]) if within else None
                return within[0].prefix + link if within and link and link != "world" else link
            elif frame.tag == "link":
                return name
            else:
                name = _attached_to(frame)
        return None

    def _within(self, name: str) -> tuple[Member, str] | None:
        """The member that holds a frame, and the frame's name there."""
        if name in self.members:
            return self.members[name], ""
        for end in (index for index in range(len(name)) if name.startswith("::", index)):
            if (member := self.members.get(name[:end])) and member.scope.has(name[end + 2 :]):
                return member, name[end + 2 :]
        return next(((each, name) for each in self.members.values() if each.is_merged and each.scope.has(name)), None)

    def _add(self, child: Element) -> None:
        include, found = Element("include"), child
        if child.tag == "include":
            if not (address := text_of(child, "uri")):
                raise ConfigError("an <include> has no <uri>")
            if (top := self._files.included(address, self._files.directory(child))) is None:
                return
            if not (offered := [each for each in top if each.tag in ("model", "light", "actor")]):
                raise ConfigError(f"{address} is included, but holds no <model>, <light> or <actor>")
            include, found = child, offered[0]
            if child.find("params") is not None or any(each.tag.endswith("}params") for each in child):
                self._files.note_no_effect("<experimental:params>")
        name = text_of(include, "name") or found.get("name") or found.tag
        placed_by = found if include.find("pose") is None else include
        if found.tag == "actor":
            name = free_name(name, {*self.members, *(taken for taken, each, _ in self._loose if each.tag == "actor")})
        if found.tag in ("light", "actor"):
            self._loose.append((name, found, placed_by))
        elif found.tag == "model":
            if any(each.find("model_state") is not None for each in (include, found)):
                self._files.note_no_effect("a <model_state> outside the world's <state>")
            scope = self._scopes.of(found)
            self._count(scope.model_count)
            placement_frame = text_of(include, "placement_frame") or found.get("placement_frame", "")
            static = is_true(text_of(include, "static") or text_of(found, "static"))
            plugins, is_merged = tuple(include.iterfind("plugin")), is_true(include.get("merge"))
            name = free_name(name, self.members)
            self.members[name] = Member(name, scope, placed_by, placement_frame, static, plugins, is_merged)

    def _populate(self, population: Element) -> None:
        if (model := population.find("model")) is None:
            raise ConfigError(f"the <population> {population.get('name')!r} has no <model>")
        scope, static = self._scopes.of(model), is_true(text_of(model, "static"))
        self._count(scope.model_count * population_size(population))
        for number, offset in enumerate(population_offsets(population)):
            name = free_name(f"{model.get('name')}_clone_{number}", self.members)
            self.members[name] = Member(name, scope, population, "", static, (), False, offset)

    def _count(self, models: int) -> None:
        self.model_count += models
        if self.model_count > MOST_MODELS + 1:
            raise ConfigError(f"it holds more than {MOST_MODELS} models")

    def _take_in(self, member: Member) -> None:
        """Make a nested model's links, joints and plug-ins this model's own."""
        pose, prefix, inner = self.member_pose(member), member.prefix, member.scope
        for link in inner.links:
            static = link.static or member.static
            self.links.append(
                dataclasses.replace(link, name=prefix + link.name, pose=compose(pose, link.pose), static=static)
            )
        for joint in inner.joints:
            parent, child = (end if end == "world" else prefix + end for end in (joint.parent, joint.child))
            renamed = dataclasses.replace(joint, name=prefix + joint.name, parent=parent, child=child)
            self.joints.append(dataclasses.replace(renamed, pose=compose(pose, joint.pose)))
        self.plugins += [(prefix + scope, plugin) for scope, plugin in inner.plugins]
        self.plugins += [(prefix, plugin) for plugin in member.plugins]
        self.loose += [SdfPart(prefix + each.name, each.element, compose(pose, each.pose)) for each in inner.loose]

    def _link(self, link: Element) -> SdfLink:
        pose = self.placed(link, "")
        parts = [self._parts(link, tag, pose) for tag in ("visual", "collision", "light", "sensor")]
        inertial = self._parts(link, "inertial", pose)
        return SdfLink(link.get("name", ""), link, pose, False, inertial[0].pose if inertial else NO_OFFSET, *parts)

    def _parts(self, owner: Element, tag: str, owner_pose: Array) -> tuple[SdfPart, ...]:
        parts = []
        for element in filter(self._files.has_shape, owner.findall(tag)):
            frame, pose = written_pose(element)
            pose = relative_pose(owner_pose, compose(self.pose(frame), pose)) if frame else pose
            parts.append(SdfPart(element.get("name") or tag, element, pose))
        return tuple(parts)

    def _joint(self, joint: Element) -> Iterator[SdfJoint]:
        name, ends = joint.get("name", ""), [text_of(joint, end) for end in ("parent", "child")]
        # Gazebo Classic also takes a link's name with that of its own model before it.
        ends = [end if self.has(end) else end.removeprefix(f"{self.element.get('name')}::") for end in ends]
        parent, child = (self.attached_link(end) if end else None for end in ends)
        if not (parent and child) or parent == child:
            self._files.note_no_effect(f"joint {name!r} from {ends[0]!r} to {ends[1]!r}, which are not two links")
            return
        pose = self.placed(joint, ends[1] if self.has(ends[1]) else "")
        axes = self._axis(joint, "axis", pose), self._axis(joint, "axis2", pose)
        yield SdfJoint(name, joint, pose, parent, child, axes, self._parts(joint, "sensor", pose))

    def _axis(self, joint: Element, tag: str, joint_pose: Array) -> Array:
        direction, xyz = numbers_of(joint, f"{tag}/xyz", 0, 0, 1), joint.find(f"{tag}/xyz")
        frame = "" if xyz is None else xyz.get("expressed_in", "")
        is_old = self._files.source(joint).version < (1, 5)
        if is_old or is_true(text_of(joint, f"{tag}/use_parent_model_frame")):
            frame = self._own_frame
        written = np.array(direction, dtype=np.float64)
        if not frame:
            return written
        turn = rotation_matrices(relative_pose(joint_pose, self.pose(frame))[3:])
        # Some makers label a copy of a newer file as 1.4. No wheel drives about the vertical.
        is_vertical = is_old and tag == "axis" and direction[:2] == (0, 0)
        if is_vertical and abs(turn[2, 2]) < _LEVEL_AXLE and self._is_driven_wheel(joint):
            self._files.note_no_effect("SDF 1.4's frame of an axis where it would turn a wheel about the vertical")
            return written
        return turn @ written

    def _is_driven_wheel(self, joint: Element) -> bool:
        wheels = (each for each in self.element.iterfind("plugin/*") if each.tag in _WHEEL_TAGS)
        names = {(each.text or "").strip() for each in wheels}
        return joint.get("type") in ("revolute", "continuous") and joint.get("name") in names


def free_name(name: str, taken: Collection[str]) -> str:
    """The name, or the first of `name_0`, `name_1` and so on that is not taken, as in Gazebo Classic."""
    if name not in taken:
        return name
    low, high = -1, len(taken)  # Bisection keeps thousands of unnamed includes of one model quick.
    while f"{name}_{high}" in taken:
        high += 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if f"{name}_{middle}" in taken else (low, middle)
    return f"{name}_{high}"


def _attached_to(frame: Element) -> str:
    return text_of(frame, "child") if frame.tag == "joint" else frame.get("attached_to", "")
