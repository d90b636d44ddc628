cmake_minimum_required(VERSION 3.21)
project(event_camera_msgs)
set(interface_dependencies std_msgs)
include(../../cmake/compat_package.cmake)
