"""What the relay changes in messages that rviz2 could not show, and in goals that nav2 could not place."""

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.pipeline.schedule import NS_PER_S
from sensor_sim.plugin import image_message
from sensor_sim.stream import Topic
from sensor_sim.viewing.frame_tree import HeardFrames, matrix_of, pose_numbers, with_prefix
from sensor_sim.viewing.survey import IMAGE, ODOMETRY, GoalReceiver, Survey, float_pixels

GOAL = "geometry_msgs/msg/PoseStamped"


def shown_message(data: bytes, topic: Topic, survey: Survey, tree: HeardFrames) -> bytes:
    """With the frames of the one tree that rviz2 reads, and with small floats as shades of grey."""
    message, prefix = messages.deserialize(data, topic.type), survey.prefixes.get(topic, "")
    if topic.type == IMAGE:
        shades = np.nan_to_num(float_pixels(message) / survey.reaches[topic]).clip(0, 1)
        return messages.serialize(image_message(message.header, np.rint(255 * shades).astype(np.uint8), "mono8"))
    for part in message.markers if topic.type == MARKER_ARRAY else [message]:
        part.header.frame_id = with_prefix(part.header.frame_id, prefix)
        if topic.type == ODOMETRY:
            part.child_frame_id = with_prefix(part.child_frame_id, prefix)
        elif topic.type == MARKER_ARRAY:
            # Other displays wait for TF to reach a stamp, but rviz2 drops such a marker and turns red.
            stamp_ns = part.header.stamp.sec * NS_PER_S + part.header.stamp.nanosec
            part.header.stamp = messages.time(min([stamp_ns, *tree.stamps_ns(part.header.frame_id)]))
    return messages.serialize(message)


def planners_goal(data: bytes, receiver: GoalReceiver, shown: HeardFrames, own: HeardFrames) -> bytes | None:
    """The goal in a frame of the `own` tree, which is the one that the robot's planner hears; None if there is none.

    It keeps the place that it has beside the robot in the `shown` tree.
    """
    goal = messages.deserialize(data, GOAL)
    frame, own_base = goal.header.frame_id, receiver.base.removeprefix(receiver.prefix)
    if own.are_connected(frame, own_base):
        return data
    if not shown.are_connected(frame, receiver.base):
        return None
    from_base: Array = shown.pose(frame, receiver.base) @ matrix_of(goal.pose.position, goal.pose.orientation)
    goal.header.frame_id = own.root(own_base)
    goal.pose = messages.pose(np.array(pose_numbers(own.pose(own_base, goal.header.frame_id) @ from_base)))
    return messages.serialize(goal)
