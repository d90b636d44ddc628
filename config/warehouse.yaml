# The demo's robot crosses a warehouse's loading floor, and drives down an aisle between two people. It takes 10 s.
/**:
  ros__parameters:
    seed: 7
    start_time: 100.0               # tf2 reads a stamp of 0 as "latest"
    world:
      file: warehouse
      script: warehouse_motion.csv
    robots:
      demo:
        file: models/demo_robot.xml
        xyz: [-3.9, -1.2, 0.0]      # the file's origin, which puts base_link at (-3, -3)
        rpy: [0.0, 0.0, 1.5708]
    sensors:
      imu:
        type: imu
        link: base_link
        xyz: [-0.1, 0.0, 0.08]
        rate: 400.0
        delay: 0.002
        jitter: 0.0005
        accelerometer: {noise_density: 2.0e-3, random_walk: 3.0e-3, bias_sigma: 0.02}
        gyroscope: {noise_density: 1.7e-4, random_walk: 1.9e-5, bias_sigma: 0.001}
      lidar:
        type: lidar
        link: lidar_mount
        rate: 10.0
        rings: 32
        columns: 1024
        elevation_deg: [-22.5, 22.5]
        min_range: 0.3
        max_range: 50.0
        noise: 0.01
        delay: 0.01                 # after the end of the sweep
        jitter: 0.002
      camera:
        type: camera
        link: head
        xyz: [0.065, 0.0, 0.0]
        rpy: [0.0, -0.25, 0.0]      # level, though the head looks down
        rate: 30.0
        width: 640
        height: 480
        vertical_fov_deg: 58.0
        near: 0.1
        far: 25.0
        delay: 0.04
        jitter: 0.004
        color: {noise: 1.5}
        depth: {noise: 0.003}
