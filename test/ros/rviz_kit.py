"""Layouts and scenes as rviz2 would read them."""

import os
from urllib.parse import unquote, urlparse

import numpy as np
import trimesh
import yaml
from scipy.spatial.transform import Rotation

from sensor_sim.stream.topics import resolve_in_namespace
from sensor_sim.viewing.rviz import layout
from sensor_sim.viewing.survey import survey_stream


class Layout:
    def __init__(self, text):
        document = yaml.safe_load(text)
        manager, self.window = document["Visualization Manager"], document["Window Geometry"]
        self.fixed_frame, self.view = manager["Global Options"]["Fixed Frame"], manager["Views"]["Current"]
        self.displays = {display["Name"]: display for display in manager["Displays"]}
        self.enabled = {name for name, display in self.displays.items() if display["Enabled"]}
        self.goals = [tool["Topic"]["Value"] for tool in manager["Tools"] if "SetGoal" in tool["Class"]]

    def focus_and_eye(self, target=(0, 0, 0)):
        """As rviz2's orbit has them, with its target frame at this place."""
        focus, pitch, yaw = (
            np.add(target, [self.view["Focal Point"][a] for a in "XYZ"]),
            *map(self.view.get, ("Pitch", "Yaw")),
        )
        away = np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)
        return focus, focus + self.view["Distance"] * np.array(away)


def surveyed(stream, namespace=""):
    return survey_stream(stream, resolve_in_namespace(namespace))


def layout_of(stream, has_relay=False, namespace=""):
    return Layout(layout(surveyed(stream, namespace), has_relay))


def start_viewer(peer, monkeypatch, *arguments):
    """`sensor_sim rviz`, with a program in rviz2's place that only notes its arguments, which are returned."""
    note, program = peer.folder / "arguments", peer.folder / "rviz2"
    program.write_text(f'#!/bin/sh\necho "$@" > {note}.new; mv {note}.new {note}; exec sleep 300\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{peer.folder}{os.pathsep}{os.environ['PATH']}")
    peer.start("sensor_sim.cli", "rviz", *arguments)
    peer.wait_until(note.exists)
    return note.read_text().split()


def remaps_in(arguments):
    return dict(word.split(":=") for word in arguments if ":=" in word)


def root_of(frame, parents):
    while frame in parents:
        frame = parents[frame]
    return frame


def file_of(marker):
    return unquote(urlparse(marker.mesh_resource).path)


def mesh_of(marker):
    """In the marker's frame."""
    if marker.type == marker.MESH_RESOURCE:
        mesh = trimesh.load_mesh(file_of(marker), process=False)
    else:
        mesh = trimesh.creation.box((marker.scale.x, marker.scale.y, marker.scale.z))
    place, turn, pose = marker.pose.position, marker.pose.orientation, np.eye(4)
    pose[:3, :3], pose[:3, 3] = (
        Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix(),
        (place.x, place.y, place.z),
    )
    return mesh.apply_transform(pose)
