# Every sensor type, and every way to bring and to move a robot.
/**:
  ros__parameters:
    seed: 3
    start_time: 10.0
    world: {file: scene.xml, script: motion.csv}
    robots:
      cart:
        file: cart.urdf
        namespace: ""
        frame_prefix: ""
        drive: {left: [left_wheel], right: [right_wheel]}
      carrier: {trajectory: {file: path.tum}}
    tf: {rate: 50.0}
    joint_states: {rate: 50.0}
    qos_overrides: {/scan: {publisher: {reliability: best_effort}}}
    sensors:
      laser: {delay: 0.03}
      odom: {slip_noise: 0.01, delay: 0.03}
      imu:
        type: imu
        link: arm
        xyz: [0.2, 0.0, 0.0]
        rate: 100.0
        delay: 0.03
        jitter: 0.002
        drop_probability: 0.2
        history: 3
        truth: true
        timing: true
        accelerometer: {noise: 0.02, random_walk: 0.01, bias_sigma: 0.05, bandwidth: 20.0}
      wrist: {type: force_torque, link: arm, rate: 50.0, delay: 0.03, force: {noise: 0.05}}
      joints: {type: joint_torque, link: arm, rate: 50.0, delay: 0.03}
      touch: {type: contact, link: ball, rate: 50.0, delay: 0.03}
      weight: {type: contact_force, link: ball, rate: 50.0, delay: 0.03, noise: 0.01}
      gnss: {type: gnss, link: carrier/carrier, rate: 50.0, delay: 0.03, noise: 0.5, clock_offset: 0.001}
      pose: {type: odometry, link: arm, rate: 50.0, delay: 0.03, angular_velocity: {noise: 0.01}}
      eye:
        type: camera
        xyz: [0.5, 0.0, 1.0]
        width: 16
        height: 12
        rate: 50.0
        delay: 0.03
        depth: {noise: 0.003}
      lidar: {preset: vlp16, xyz: [1.0, 0.0, 1.0], columns: 8, rate: 50.0, delay: 0.03}
      taxels: {<<: &pad {link: pad, rows: 3, columns: 3, rate: 50.0, delay: 0.03}, type: tactile_array, noise: 0.001}
      depths: {<<: *pad, type: contact_depth_probe}
      probes: {<<: *pad, type: contact_probe}
      kinematic: {<<: *pad, type: kinematic_taxel}
      proximity: {<<: *pad, type: proximity_taxel}
      distances: {<<: *pad, type: surface_distance}
      elastomer: {<<: *pad, type: elastomer_taxel}
      gel: {type: optical_tactile, link: pad, width: 16, height: 12, rate: 50.0, delay: 0.03}
      warmth: {type: temperature_grid, link: pad, grid_size: [2, 2, 1], rate: 50.0, delay: 0.03}
