rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    config: "# sensor_sim 0.1.0\n/**:\n  ros__parameters:\n    seed: 3\n    start_time:
      10.0\n    real_time_factor: 1.0\n    threads: 0\n    device: cpu\n    memory_limit:
      8000000000.0\n    base_directory: /srv/rig\n    start_paused: false\n    wait_for_subscribers:
      []\n    world: {file: /srv/rig/scene.xml, substeps: 1, script: /srv/rig/motion.csv}\n\
      \    robots:\n      cart:\n        file: /srv/rig/cart.urdf\n        arguments:
      {}\n        rpy: [0.0, 0.0, 0.0]\n        self_collision: false\n        gltf_up:
      z\n        gazebo_sensors: true\n        namespace: ''\n        frame_prefix:
      ''\n        joints: {}\n        drive:\n          left: [left_wheel]\n     \
      \     right: [right_wheel]\n          max_acceleration: 3.0\n          timeout:
      0.5\n          topic: cmd_vel\n      carrier:\n        trajectory: {file: /srv/rig/path.tum,
      smoothing: 0.0}\n        arguments: {}\n        rpy: [0.0, 0.0, 0.0]\n     \
      \   self_collision: false\n        gltf_up: z\n        gazebo_sensors: true\n\
      \        joints: {}\n    tf: {rate: 50.0, base: truth, links: true}\n    joint_states:
      {enabled: true, rate: 50.0}\n    qos_overrides:\n      /scan:\n        publisher:
      {reliability: best_effort, durability: volatile, history: keep_last,\n     \
      \     depth: 10}\n    sensors:\n      odom:\n        random_walk: [0.0]\n  \
      \      noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n   \
      \     bias_sigma: [0.0]\n        quantization: [0.0]\n        type: wheel_odometry\n\
      \        link: base_link\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0,
      0.0]\n        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n\
      \        jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        frame_id: base_link\n\
      \        topics: {odom: odom}\n        truth: false\n        timing: false\n\
      \        draw_debug: false\n        linear_velocity:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        angular_velocity:\n\
      \          random_walk: [0.0]\n          noise: [0.0]\n          noise_density:
      [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n          quantization:
      [0.0]\n        origin: start\n        parent_frame_id: odom\n        robot:
      cart\n        slip_noise: 0.01\n      laser:\n        pattern: spherical\n \
      \       rings: 1\n        columns: 9\n        elevation_deg: [0.0, 0.0]\n  \
      \      azimuth_deg: [-22.918311805232932, 22.918311805232932]\n        elevation_angles_deg:
      []\n        azimuth_angles_deg: []\n        clockwise: false\n        spacing:
      0.1\n        direction: [0.0, 0.0, -1.0]\n        distance: range\n        random_walk:
      [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n\
      \        bias_sigma: [0.0]\n        quantization: [0.01]\n        type: lidar\n\
      \        link: base_link\n        xyz: [0.0, 0.0, 0.1]\n        rpy: [0.0, 0.0,
      0.0]\n        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n\
      \        jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        frame_id: laser\n   \
      \     topics: {points: scan/points, scan: scan}\n        truth: false\n    \
      \    timing: false\n        draw_debug: false\n        min_range: 0.1\n    \
      \    max_range: 10.0\n        rolling: false\n        stamp: start\n       \
      \ layout: velodyne\n        dropout_probability: 0.0\n        geometry: visual\n\
      \        ignore_links: []\n        points_frame: sensor\n      imu:\n      \
      \  random_walk: [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n\
      \        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization: [0.0]\n\
      \        type: imu\n        link: arm\n        xyz: [0.2, 0.0, 0.0]\n      \
      \  rpy: [0.0, 0.0, 0.0]\n        rate: 100.0\n        capture_offset: 0.0\n\
      \        delay: 0.03\n        jitter: 0.002\n        drop_probability: 0.2\n\
      \        clock_offset: 0.0\n        clock_drift: 0.0\n        history: 3\n \
      \       topics: {}\n        truth: true\n        timing: true\n        draw_debug:
      false\n        accelerometer:\n          random_walk: [0.01]\n          noise:
      [0.02]\n          noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma:
      [0.05]\n          quantization: [0.0]\n          cross_axis: [0.0]\n       \
      \   bandwidth: 20.0\n        gyroscope:\n          random_walk: [0.0]\n    \
      \      noise: [0.0]\n          noise_density: [0.0]\n          bias: [0.0]\n\
      \          bias_sigma: [0.0]\n          quantization: [0.0]\n          cross_axis:
      [0.0]\n        magnetometer:\n          random_walk: [0.0]\n          noise:
      [0.0]\n          noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma:
      [0.0]\n          quantization: [0.0]\n          cross_axis: [0.0]\n        averaging:
      true\n        magnetic_field: [0.0, 2.1e-05, -4.4e-05]\n        orientation:
      true\n        orientation_noise: [0.0]\n        publish_bias: false\n      wrist:\n\
      \        random_walk: [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n\
      \        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization: [0.0]\n\
      \        type: force_torque\n        link: arm\n        xyz: [0.0, 0.0, 0.0]\n\
      \        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset: 0.0\n\
      \        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n \
      \       clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n  \
      \      topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        force:\n          random_walk: [0.0]\n          noise: [0.05]\n\
      \          noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma:
      [0.0]\n          quantization: [0.0]\n        torque:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n      joints:\n\
      \        random_walk: [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n\
      \        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization: [0.0]\n\
      \        type: joint_torque\n        link: arm\n        xyz: [0.0, 0.0, 0.0]\n\
      \        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset: 0.0\n\
      \        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n \
      \       clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n  \
      \      topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        joints: [shoulder]\n        effort:\n          random_walk: [0.0]\n\
      \          noise: [0.0]\n          noise_density: [0.0]\n          bias: [0.0]\n\
      \          bias_sigma: [0.0]\n          quantization: [0.0]\n        position:\n\
      \          random_walk: [0.0]\n          noise: [0.0]\n          noise_density:
      [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n          quantization:
      [0.0]\n        velocity:\n          random_walk: [0.0]\n          noise: [0.0]\n\
      \          noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma:
      [0.0]\n          quantization: [0.0]\n      touch:\n        random_walk: [0.0]\n\
      \        noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n \
      \       bias_sigma: [0.0]\n        quantization: [0.0]\n        type: contact\n\
      \        link: ball\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n\
      \        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n    \
      \    jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        exclude_links:
      []\n        threshold: 0.0\n      weight:\n        random_walk: [0.0]\n    \
      \    noise: [0.01]\n        noise_density: [0.0]\n        bias: [0.0]\n    \
      \    bias_sigma: [0.0]\n        quantization: [0.0]\n        type: contact_force\n\
      \        link: ball\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n\
      \        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n    \
      \    jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        exclude_links:
      []\n        dead_band: [0.0]\n      gnss:\n        random_walk: [0.0]\n    \
      \    noise: [0.5]\n        noise_density: [0.0]\n        bias: [0.0]\n     \
      \   bias_sigma: [0.0]\n        quantization: [0.0]\n        type: gnss\n   \
      \     link: carrier/carrier\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0,
      0.0, 0.0]\n        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n\
      \        jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.001\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        latitude_deg:
      0.0\n        longitude_deg: 0.0\n        altitude: 0.0\n        heading_deg:
      0.0\n      pose:\n        random_walk: [0.0]\n        noise: [0.0]\n       \
      \ noise_density: [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n   \
      \     quantization: [0.0]\n        type: odometry\n        link: arm\n     \
      \   xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n\
      \        capture_offset: 0.0\n        delay: 0.03\n        jitter: 0.0\n   \
      \     drop_probability: 0.0\n        clock_offset: 0.0\n        clock_drift:
      0.0\n        history: 0\n        topics: {}\n        truth: false\n        timing:
      false\n        draw_debug: false\n        linear_velocity:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        angular_velocity:\n\
      \          random_walk: [0.0]\n          noise: [0.01]\n          noise_density:
      [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n          quantization:
      [0.0]\n        origin: world\n      eye:\n        random_walk: [0.0]\n     \
      \   noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n      \
      \  bias_sigma: [0.0]\n        quantization: [0.0]\n        type: camera\n  \
      \      link: world\n        xyz: [0.5, 0.0, 1.0]\n        rpy: [0.0, 0.0, 0.0]\n\
      \        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n    \
      \    jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        width: 16\n\
      \        height: 12\n        distortion_model: plumb_bob\n        distortion:
      []\n        near: 0.05\n        far: 100.0\n        channels: [color, depth]\n\
      \        color:\n          random_walk: [0.0]\n          noise: [0.0]\n    \
      \      noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n\
      \          quantization: [0.0]\n          encoding: rgb8\n          compressed:
      none\n          jpeg_quality: 95\n          shot_noise: 0.0\n        depth:\n\
      \          random_walk: [0.0]\n          noise: [0.003]\n          noise_density:
      [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n          quantization:
      [0.0]\n          distortion_model: plumb_bob\n          distortion: []\n   \
      \       encoding: 32FC1\n          xyz: [0.0, 0.0, 0.0]\n          rpy: [0.0,
      0.0, 0.0]\n          baseline: 0.0\n          disparity_noise: 0.0\n       \
      \   disparity_step: 0.0\n          min_range: 0.0\n          max_incidence_deg:
      90.0\n        points_frame: optical\n        normals_frame: optical\n      \
      \  segmentation_level: link\n        ignore_links: []\n        debug_view: false\n\
      \        renderer: raycast\n        shadows: true\n        reflections: true\n\
      \        antialiasing: false\n        readout_time: 0.0\n        exposure_time:
      0.0\n        exposure_samples: 9\n        samples: 16\n        bounces: 3\n\
      \        aperture: 0.0\n        focus_distance: 1.0\n      lidar:\n        pattern:
      spherical\n        rings: 16\n        columns: 8\n        elevation_deg: [-15.0,
      15.0]\n        azimuth_deg: [-180.0, 180.0]\n        elevation_angles_deg: []\n\
      \        azimuth_angles_deg: []\n        clockwise: true\n        spacing: 0.1\n\
      \        direction: [0.0, 0.0, -1.0]\n        distance: range\n        random_walk:
      [0.0]\n        noise: [0.015]\n        noise_density: [0.0]\n        bias: [0.0]\n\
      \        bias_sigma: [0.0]\n        quantization: [0.002]\n        type: lidar\n\
      \        link: world\n        xyz: [1.0, 0.0, 1.0]\n        rpy: [0.0, 0.0,
      0.0]\n        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n\
      \        jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        min_range:
      0.9\n        max_range: 100.0\n        rolling: true\n        stamp: start\n\
      \        layout: velodyne\n        dropout_probability: 0.0\n        geometry:
      visual\n        ignore_links: []\n        points_frame: sensor\n      taxels:\n\
      \        random_walk: [0.0]\n        noise: [0.001]\n        noise_density:
      [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization:
      [0.0]\n        type: tactile_array\n        link: pad\n        xyz: [0.0, 0.0,
      0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset:
      0.0\n        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n\
      \        clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n \
      \       topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        track_links: []\n        exclude_links: []\n        rows: 3\n\
      \        columns: 3\n        spacing: [0.004]\n        probes: []\n        probe_local_normal:
      [0.0, 0.0, 1.0]\n        probe_radius: [0.01]\n        probe_radius_noise: 0.0\n\
      \        probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        torque:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        publish_wrench:
      false\n        skin_depth: 0.001\n        slip_ratio: 0.95\n      depths:\n\
      \        random_walk: [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n\
      \        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization: [0.0]\n\
      \        type: contact_depth_probe\n        link: pad\n        xyz: [0.0, 0.0,
      0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset:
      0.0\n        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n\
      \        clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n \
      \       topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        track_links: []\n        exclude_links: []\n        rows: 3\n\
      \        columns: 3\n        spacing: [0.004]\n        probes: []\n        probe_local_normal:
      [0.0, 0.0, 1.0]\n        probe_radius: [0.01]\n        probe_radius_noise: 0.0\n\
      \        probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        use_visual_mesh: false\n\
      \        contact_depth_query: sdf\n      probes:\n        random_walk: [0.0]\n\
      \        noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n \
      \       bias_sigma: [0.0]\n        quantization: [0.0]\n        type: contact_probe\n\
      \        link: pad\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n\
      \        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n    \
      \    jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        track_links:
      []\n        exclude_links: []\n        rows: 3\n        columns: 3\n       \
      \ spacing: [0.004]\n        probes: []\n        probe_local_normal: [0.0, 0.0,
      1.0]\n        probe_radius: [0.01]\n        probe_radius_noise: 0.0\n      \
      \  probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        use_visual_mesh: false\n\
      \        contact_depth_query: sdf\n        contact_threshold: 0.0001\n     \
      \ kinematic:\n        random_walk: [0.0]\n        noise: [0.0]\n        noise_density:
      [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization:
      [0.0]\n        type: kinematic_taxel\n        link: pad\n        xyz: [0.0,
      0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset:
      0.0\n        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n\
      \        clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n \
      \       topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        track_links: []\n        exclude_links: []\n        rows: 3\n\
      \        columns: 3\n        spacing: [0.004]\n        probes: []\n        probe_local_normal:
      [0.0, 0.0, 1.0]\n        probe_radius: [0.01]\n        probe_radius_noise: 0.0\n\
      \        probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        torque:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        publish_wrench:
      false\n        use_visual_mesh: false\n        contact_depth_query: sdf\n  \
      \      normal_stiffness: 1000.0\n        normal_damping: 1.0\n        normal_exponent:
      1.0\n        shear_scalar: 1.0\n        twist_scalar: 1.0\n      proximity:\n\
      \        random_walk: [0.0]\n        noise: [0.0]\n        noise_density: [0.0]\n\
      \        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization: [0.0]\n\
      \        type: proximity_taxel\n        link: pad\n        xyz: [0.0, 0.0, 0.0]\n\
      \        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset: 0.0\n\
      \        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n \
      \       clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n  \
      \      topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        track_links: []\n        exclude_links: []\n        rows: 3\n\
      \        columns: 3\n        spacing: [0.004]\n        probes: []\n        probe_local_normal:
      [0.0, 0.0, 1.0]\n        probe_radius: [0.01]\n        probe_radius_noise: 0.0\n\
      \        probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        torque:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        publish_wrench:
      false\n        use_visual_mesh: true\n        n_sample_points: [500]\n     \
      \   stiffness: 100.0\n        shear_coupling: 0.0\n        twist_scalar: 1.0\n\
      \        density_scalar: 100.0\n      distances:\n        random_walk: [0.0]\n\
      \        noise: [0.0]\n        noise_density: [0.0]\n        bias: [0.0]\n \
      \       bias_sigma: [0.0]\n        quantization: [0.0]\n        type: surface_distance\n\
      \        link: pad\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n\
      \        rate: 50.0\n        capture_offset: 0.0\n        delay: 0.03\n    \
      \    jitter: 0.0\n        drop_probability: 0.0\n        clock_offset: 0.0\n\
      \        clock_drift: 0.0\n        history: 0\n        topics: {}\n        truth:
      false\n        timing: false\n        draw_debug: false\n        track_links:
      []\n        exclude_links: []\n        rows: 3\n        columns: 3\n       \
      \ spacing: [0.004]\n        probes: []\n        probe_local_normal: [0.0, 0.0,
      1.0]\n        probe_radius: [0.5]\n        probe_radius_noise: 0.0\n       \
      \ probe_gain: [1.0]\n        crosstalk_strength: 0.0\n        crosstalk_sigma:
      0.0\n        crosstalk_kernel: []\n        hysteresis_strength: 0.0\n      \
      \  hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n        dead_taxel_value_range:
      [0.0, 0.0]\n        publish_heatmap: false\n        use_visual_mesh: false\n\
      \      elastomer:\n        random_walk: [0.0]\n        noise: [0.0]\n      \
      \  noise_density: [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n  \
      \      quantization: [0.0]\n        type: elastomer_taxel\n        link: pad\n\
      \        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n\
      \        capture_offset: 0.0\n        delay: 0.03\n        jitter: 0.0\n   \
      \     drop_probability: 0.0\n        clock_offset: 0.0\n        clock_drift:
      0.0\n        history: 0\n        topics: {}\n        truth: false\n        timing:
      false\n        draw_debug: false\n        track_links: []\n        exclude_links:
      []\n        rows: 3\n        columns: 3\n        spacing: [0.004]\n        probes:
      []\n        probe_local_normal: [0.0, 0.0, 1.0]\n        probe_radius: [0.01]\n\
      \        probe_radius_noise: 0.0\n        probe_gain: [1.0]\n        crosstalk_strength:
      0.0\n        crosstalk_sigma: 0.0\n        crosstalk_kernel: []\n        hysteresis_strength:
      0.0\n        hysteresis_tau: 0.0\n        dead_taxel_probability: 0.0\n    \
      \    dead_taxel_value_range: [0.0, 0.0]\n        publish_heatmap: false\n  \
      \      use_visual_mesh: false\n        contact_depth_query: sdf\n        lambda_d:
      700.0\n        lambda_s: 300.0\n        dilate_scale: 1.0\n        shear_scale:
      1.0\n        normal_exponent: 2.0\n        compressibility: 1.0\n        elastomer_thickness:
      0.0\n        contact_threshold: 1.0e-05\n        release_threshold: -0.0001\n\
      \      gel:\n        random_walk: [0.0]\n        noise: [0.0]\n        noise_density:
      [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n        quantization:
      [0.0]\n        type: optical_tactile\n        link: pad\n        xyz: [0.0,
      0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate: 50.0\n        capture_offset:
      0.0\n        delay: 0.03\n        jitter: 0.0\n        drop_probability: 0.0\n\
      \        clock_offset: 0.0\n        clock_drift: 0.0\n        history: 0\n \
      \       topics: {}\n        truth: false\n        timing: false\n        draw_debug:
      false\n        track_links: []\n        exclude_links: []\n        use_visual_mesh:
      true\n        lambda_d: 40000.0\n        lambda_s: 20000.0\n        dilate_scale:
      0.1\n        shear_scale: 1.0\n        normal_exponent: 2.0\n        compressibility:
      1.0\n        elastomer_thickness: 0.0\n        contact_threshold: 1.0e-05\n\
      \        release_threshold: -0.0001\n        width: 16\n        height: 12\n\
      \        gel_size: [0.02, 0.015]\n        max_depth: 0.003\n        smoothing:
      0.00012\n        light_colors: [115.0, 8.0, 8.0, 8.0, 115.0, 8.0, 8.0, 8.0,
      125.0]\n        marker_rows: 7\n        marker_columns: 9\n        marker_radius:
      0.0003\n        color:\n          random_walk: [0.0]\n          noise: [0.0]\n\
      \          noise_density: [0.0]\n          bias: [0.0]\n          bias_sigma:
      [0.0]\n          quantization: [0.0]\n        height_map:\n          random_walk:
      [0.0]\n          noise: [0.0]\n          noise_density: [0.0]\n          bias:
      [0.0]\n          bias_sigma: [0.0]\n          quantization: [0.0]\n        displacement:\n\
      \          random_walk: [0.0]\n          noise: [0.0]\n          noise_density:
      [0.0]\n          bias: [0.0]\n          bias_sigma: [0.0]\n          quantization:
      [0.0]\n      warmth:\n        random_walk: [0.0]\n        noise: [0.0]\n   \
      \     noise_density: [0.0]\n        bias: [0.0]\n        bias_sigma: [0.0]\n\
      \        quantization: [0.0]\n        type: temperature_grid\n        link:
      pad\n        xyz: [0.0, 0.0, 0.0]\n        rpy: [0.0, 0.0, 0.0]\n        rate:
      50.0\n        capture_offset: 0.0\n        delay: 0.03\n        jitter: 0.0\n\
      \        drop_probability: 0.0\n        clock_offset: 0.0\n        clock_drift:
      0.0\n        history: 0\n        topics: {}\n        truth: false\n        timing:
      false\n        draw_debug: false\n        grid_size: [2, 2, 1]\n        properties_dict:\n\
      \          pad: {base_temperature: 21.0, conductivity: 50.0, density: 1000.0,
      specific_heat: 1.0,\n            emissivity: 0.9}\n        ambient_temperature:
      21.0\n        convection_coefficient: 1.0\n        heat_generation: [0.0]\n\
      \        sensor_time_constant: 0.0\n        contact_depth_weight: 1.0\n    \
      \    simulate_all_link_temperatures: false\n        publish_heatmap: false\n"
    seed: '3'
    sensor_sim_version: 0.1.0
  duration:
    nanoseconds: 80000000
  files:
  - duration:
      nanoseconds: 80000000
    message_count: 135
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 10000000000
  message_count: 135
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 10000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 14
    topic_metadata:
      name: /clock
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1000
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: rosgraph_msgs/msg/Clock
      type_description_hash: 
        RIHS01_692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564
  - message_count: 1
    topic_metadata:
      name: /tf_static
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 1
    topic_metadata:
      name: /sensor_sim/config
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 1
    topic_metadata:
      name: /sensor_sim/scene
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 1
    topic_metadata:
      name: /robot_description
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 5
    topic_metadata:
      name: /tf
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 5
    topic_metadata:
      name: /joint_states
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 9
    topic_metadata:
      name: /imu/truth/data
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 100
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 9
    topic_metadata:
      name: /imu/truth/mag
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 100
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/MagneticField
      type_description_hash: 
        RIHS01_e80f32f56a20486c9923008fc1a1db07bbb273cbbf6a5b3bfa00835ee00e4dff
  - message_count: 3
    topic_metadata:
      name: /odom
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 3
    topic_metadata:
      name: /scan/points
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  - message_count: 3
    topic_metadata:
      name: /scan
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: best_effort
      serialization_format: cdr
      type: sensor_msgs/msg/LaserScan
      type_description_hash: 
        RIHS01_64c191398013af96509d518dac71d5164f9382553fce5c1f8cca5be7924bd828
  - message_count: 3
    topic_metadata:
      name: /wrist/wrench
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: geometry_msgs/msg/WrenchStamped
      type_description_hash: 
        RIHS01_8dc3deaf06b2ab281f9f9a742a8961c328ca7cec16e3fd6586d3a5c83fa78f77
  - message_count: 3
    topic_metadata:
      name: /joints/joint_states
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 3
    topic_metadata:
      name: /touch/contact
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/Contact
      type_description_hash: 
        RIHS01_3b366254d196fe5420f9f64348b4da4c31346993f8e3b6bd42503a348b6c2b6d
  - message_count: 3
    topic_metadata:
      name: /weight/force
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: geometry_msgs/msg/Vector3Stamped
      type_description_hash: 
        RIHS01_d4829622288cbb443886e7ea94ea5671a3b1be6bab4ad04224432a65f7d7887a
  - message_count: 3
    topic_metadata:
      name: /carrier/gnss/fix
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/NavSatFix
      type_description_hash: 
        RIHS01_62223ab3fe210a15976021da7afddc9e200dc9ec75231c1b6a557fc598a65404
  - message_count: 3
    topic_metadata:
      name: /pose/odom
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 3
    topic_metadata:
      name: /eye/color/image_raw
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 3
    topic_metadata:
      name: /eye/color/camera_info
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 3
    topic_metadata:
      name: /eye/depth/image_raw
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 3
    topic_metadata:
      name: /eye/depth/camera_info
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 3
    topic_metadata:
      name: /taxels/taxels
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/TactileArray
      type_description_hash: 
        RIHS01_a23d0420a388455fe7f22d5fc3043275a3a6026a0ecb94bee59bdf339760be77
  - message_count: 3
    topic_metadata:
      name: /depths/depths
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/ProbeDepths
      type_description_hash: 
        RIHS01_85e7531adc1e03d5810c24f500761740db8db9dde23ab5eb09a8cdea2f1f953e
  - message_count: 3
    topic_metadata:
      name: /probes/contacts
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/ProbeContacts
      type_description_hash: 
        RIHS01_490c58cd24afb0310eb13cad50fa104537034548764a528c21dba53ff9187142
  - message_count: 3
    topic_metadata:
      name: /kinematic/taxels
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/TactileArray
      type_description_hash: 
        RIHS01_a23d0420a388455fe7f22d5fc3043275a3a6026a0ecb94bee59bdf339760be77
  - message_count: 3
    topic_metadata:
      name: /proximity/taxels
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/TactileArray
      type_description_hash: 
        RIHS01_a23d0420a388455fe7f22d5fc3043275a3a6026a0ecb94bee59bdf339760be77
  - message_count: 3
    topic_metadata:
      name: /distances/distances
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/SurfaceDistances
      type_description_hash: 
        RIHS01_03d84c7d59c1dc71caf408cfb30092a38d7718b2c96b20300c0358651d56658d
  - message_count: 3
    topic_metadata:
      name: /elastomer/displacements
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/MarkerDisplacements
      type_description_hash: 
        RIHS01_72f886e7edc887c67e21a8c19e2a2d6e4dd48720568b498c507ae2b0f7169125
  - message_count: 3
    topic_metadata:
      name: /gel/color/image_raw
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 3
    topic_metadata:
      name: /gel/height_map/image_raw
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 3
    topic_metadata:
      name: /gel/displacements
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/MarkerDisplacements
      type_description_hash: 
        RIHS01_72f886e7edc887c67e21a8c19e2a2d6e4dd48720568b498c507ae2b0f7169125
  - message_count: 3
    topic_metadata:
      name: /warmth/temperatures
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/TemperatureGrid
      type_description_hash: 
        RIHS01_87856c5aff39ec69574b148958e2fd7d555882a341788aabb94b941e2cfb1150
  - message_count: 5
    topic_metadata:
      name: /imu/data
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 100
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 5
    topic_metadata:
      name: /imu/mag
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 100
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/MagneticField
      type_description_hash: 
        RIHS01_e80f32f56a20486c9923008fc1a1db07bbb273cbbf6a5b3bfa00835ee00e4dff
  - message_count: 5
    topic_metadata:
      name: /imu/timing
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 100
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_sim/msg/Timing
      type_description_hash: 
        RIHS01_cecb3c0226494f2271fb961c6f14e9e49dba474a01d8b66bc2ef7a29470be0fd
  - message_count: 2
    topic_metadata:
      name: /lidar/points
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 50
        durability: volatile
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  version: 9
