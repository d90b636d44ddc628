cmake_minimum_required(VERSION 3.21)
project(control_msgs)
set(interface_dependencies builtin_interfaces sensor_msgs std_msgs trajectory_msgs)
include(../../cmake/compat_package.cmake)
