device: Velodyne VLP-16
type: lidar
figures:
  - source: The VLP-16 manual (63-9243), with its firing cycle of 55.296 µs at 600 rpm
    values: {rings: 16, elevation_deg: [-15.0, 15.0], quantization: 0.002, rate: 10.0, columns: 1808}
  - source: The defaults of the ros-drivers/velodyne driver for ROS 2, and its VLP16db.yaml
    values:
      layout: velodyne
      organized: true
      stamp: end
      min_range: 0.9
      max_range: 130.0
      vertical_offsets: [0.0112, 0.0097, 0.0081, 0.0066, 0.0051, 0.0037, 0.0022, 0.0007,
                         -0.0007, -0.0022, -0.0037, -0.0051, -0.0066, -0.0081, -0.0097, -0.0112]
  - source: Four turns at rest indoors, among the test data of TIER IV's nebula driver
    values: {clockwise: true, noise: 0.0105}
  - estimate: Its intensity shows paint and print
    values: {texel_intensity: true}
