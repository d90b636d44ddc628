/**:
  ros__parameters:
    robots:
      robot: {file: robot.urdf, base: floating}
    sensors:
      load: {type: joint_torque, joints: [fl, rr], rate: 50.0}
