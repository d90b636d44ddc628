# Chooses the Python of the build. The installed programs start with it too, whatever shell runs them.
# Nothing here is cached, so a build with the wrong Python does not outlive the next one.

# Unless Python3_EXECUTABLE is given, take the environment that `make setup` made beside a sourced ROS. One with the
# ROS wheels, which does not see the system's packages, would not do. The glob makes CMake run again once it appears.
file(GLOB _environment_settings CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.venv/pyvenv.cfg)
if(_environment_settings AND NOT Python3_EXECUTABLE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${_environment_settings})
  file(STRINGS ${_environment_settings} _is_beside_ros REGEX "^include-system-site-packages = true")
  if(_is_beside_ros)
    set(Python3_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  endif()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# SENSOR_SIM_SHEBANG is what follows #! in the programs. A pip build gives its own, and brings the dependencies.
if(NOT SENSOR_SIM_SHEBANG)
  set(SENSOR_SIM_SHEBANG ${Python3_EXECUTABLE})
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c "import importlib.metadata as m; m.version('mujoco-core')"
    RESULT_VARIABLE _lacks_dependencies ERROR_QUIET)
  if(Python3_VERSION VERSION_LESS 3.11)
    message(WARNING "sensor_sim needs Python 3.11 or newer, and ${Python3_EXECUTABLE} is ${Python3_VERSION}. "
      "Its messages are built, but its programs will not start: see docs/install.md.")
  elseif(_lacks_dependencies)
    message(WARNING "${Python3_EXECUTABLE} lacks sensor_sim's dependencies, so its programs will not start. "
      "With ROS sourced, run `make -C ${PROJECT_SOURCE_DIR} setup`, and then build again.")
  endif()
endif()
