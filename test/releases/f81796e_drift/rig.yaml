/**:
  ros__parameters:
    robots:
      r: {file: robot.urdf}
    sensors:
      g2: {type: gnss, noise: 1.0, random_walk: 0.1, rate: 10.0}
