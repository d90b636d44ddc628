"""Commands from the page, handed to the stepping thread. Any thread may call them."""

import functools
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import viser

from sensor_sim import messages
from sensor_sim.compute.arrays import Pose
from sensor_sim.config.names import nest
from sensor_sim.stream.joints import JOINT_STATE, joints_by_public_name
from sensor_sim.stream.requests import Action
from sensor_sim.viewing.browser.live.run import Run

SetParameters = Callable[[Mapping[str, Any], Callable[[str], None]], bool]
"""Takes keys by their dotted names, and what to tell of a refusal. Returns False if it leaves them to the caller."""

Client = viser.ClientHandle | None


class RemoteControl:
    """A refusal is shown to the `client` that asked. Commands take the way of messages, so that a bag has them."""

    def __init__(self, run: Run, set_parameters: SetParameters | None, after_action: Action) -> None:
        self._run, self._set_parameters, self._after_action = run, set_parameters, after_action

    def tell(self, client: Client, action: Action) -> None:
        def act() -> None:
            action()
            self._after_action()

        def explain(done: Future[None]) -> None:
            if error := done.exception():
                refuse(client, error)

        self._run.requests.tell(act).add_done_callback(explain)

    def pause(self, client: Client, is_paused: bool) -> None:
        self.tell(client, functools.partial(setattr, self._run, "is_paused", is_paused))

    def step(self, client: Client, seconds: float) -> None:
        self.pause(client, True)
        self.tell(client, lambda: self._run.step(max(1, round(seconds * 1e9 / self._run.stream.simulation.step_ns))))

    def reset(self, client: Client) -> None:
        self.tell(client, lambda: self._run.reset(rewind=False))

    def set_parameters(self, client: Client, changes: Mapping[str, Any]) -> None:
        def apply() -> None:
            if not (self._set_parameters and self._set_parameters(changes, functools.partial(refuse, client))):
                self._apply(nest(changes))

        self.tell(client, apply)

    def _apply(self, changes: Mapping[str, Any]) -> None:
        if "real_time_factor" in changes:
            self._run.pacer.real_time_factor = changes["real_time_factor"]
            self._run.pacer.restart()
        if "sensors" in changes:
            self._run.stream.simulation.configure_sensors(changes["sensors"])

    def download_parameters(self, client: viser.ClientHandle) -> None:
        def send() -> None:
            text = self._run.stream.describe_config()
            client.send_file_download("parameters.yaml", text.encode(), save_immediately=True)

        self.tell(client, send)

    def drive(self, client: Client, robot: str, linear: float, angular: float, lateral: float) -> None:
        def apply() -> None:
            stream = self._run.stream
            taker = next((each for each in stream.commands if each.driven and each.driven.name == robot), None)
            if taker is None or stream.simulation.n_envs > 1:  # A message would reach every environment.
                return stream.simulation.drive(linear, angular, robot, [stream.env], lateral=lateral)
            velocities = {"linear": messages.vector((linear, lateral, 0)), "angular": messages.vector((0, 0, angular))}
            taker.twist(messages.build("geometry_msgs/msg/Twist", **velocities))

        self.tell(client, apply)

    def move_joint(self, client: Client, joint: str, position: float) -> None:
        def apply() -> None:
            stream = self._run.stream
            for taker in stream.commands if stream.simulation.n_envs == 1 else ():
                if names := [public for public, own in joints_by_public_name(taker.robots).items() if own == joint]:
                    return taker.joints(messages.build(JOINT_STATE, name=names, position=[position]))
            stream.simulation.command(position={joint: position}, envs=[stream.env])

        self.tell(client, apply)

    def move_object(self, client: Client, link: str, pose: Pose) -> None:
        def apply() -> None:
            simulation, envs = self._run.stream.simulation, [self._run.stream.env]
            simulation.set_pose(link, pose[:3], pose[3:], envs)
            if not simulation.world.blueprint.bodies.is_placed[simulation.world.names.body(link)]:
                simulation.set_velocity(link, (0, 0, 0), (0, 0, 0), envs)

        self.tell(client, apply)


def refuse(client: Client, reason: object) -> None:
    if client is not None:
        client.add_notification("Refused", str(reason), auto_close_seconds=8.0, color="red")
