"""Gazebo's tags for sensors, plug-ins and physics, with the meaning that Gazebo gives them."""
