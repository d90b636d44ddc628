/**:
  ros__parameters:
    world: {file: scene.xml}
    robots:
      pendulum: {file: pendulum.xml}
    sensors:
      imu: {type: imu, link: arm, rate: 100.0, delay: 0.05}
      touch: {type: contact_force, link: ball, rate: 100.0}
