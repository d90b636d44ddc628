"""URDF and xacro files, as their authors wrote them."""
