cmake_minimum_required(VERSION 3.21)
project(sensor_sim)
include(cmake/interpreter.cmake)
include(cmake/ros_wheels.cmake)

set(interface_dependencies builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package IN ITEMS ament_cmake ament_cmake_python rosidl_default_generators ${interface_dependencies})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})

# rosidl has already called ament_python_install_package(sensor_sim), so add to that package.
install(DIRECTORY sensor_sim/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
file(GLOB definition_folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg compat/*/msg)
foreach(folder IN LISTS definition_folders)
  install(DIRECTORY ${folder}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/messages/definitions/${folder})
endforeach()
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

function(install_program name module function)
  configure_file(scripts/program.in programs/${name} @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  foreach(destination IN ITEMS lib/${PROJECT_NAME} ${ARGN})
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/programs/${name} DESTINATION ${destination})
  endforeach()
endfunction()
install_program(sim_node sensor_sim.cli node_main)
install_program(delay_relay sensor_sim.ros.delay_relay main)
install_program(sensor_sim sensor_sim.cli main bin)

include(CTest)
if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} TIMEOUT 1800)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
