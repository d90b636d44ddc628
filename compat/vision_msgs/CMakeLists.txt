cmake_minimum_required(VERSION 3.21)
project(vision_msgs)
set(interface_dependencies geometry_msgs std_msgs)
include(../../cmake/compat_package.cmake)
