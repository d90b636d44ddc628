"""Stand-ins for ros2_control's trajectory and gripper controllers, on simulated time and with no ROS."""
