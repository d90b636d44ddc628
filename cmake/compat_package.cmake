# Builds a package under compat/, which sets `interface_dependencies` and then includes this.
include(${CMAKE_CURRENT_LIST_DIR}/ros_wheels.cmake)
foreach(package IN ITEMS ament_cmake rosidl_default_generators ${interface_dependencies})
  find_package(${package} REQUIRED)
endforeach()
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})
ament_package()
