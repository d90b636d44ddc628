# The rover with only its LiDAR, for wander.py and its test.
/**:
  ros__parameters:
    start_time: 100.0
    world: {file: room}
    robots:
      rover:
        file: package://sensor_sim/config/models/rover.urdf.xacro
        gazebo_sensors: [laser]
    sensors:
      laser: {rolling: true, delay: 0.005}
