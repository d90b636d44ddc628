cmake_minimum_required(VERSION 3.21)
project(livox_ros_driver2)
set(interface_dependencies std_msgs)
include(../../cmake/compat_package.cmake)
