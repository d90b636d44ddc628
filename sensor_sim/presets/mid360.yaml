device: Livox Mid-360
type: lidar
figures:
  - source: Weston Robot's documentation of the device (second hand); the precision is that at 10 m
    values: {elevation_deg: [-7.0, 52.0], rate: 10.0, max_range: 70.0, range_at_10_percent: 40.0, noise: 0.02}
  - source: The livox_ros_driver2 driver, which passes on the points at 0, 0, 0 that its users find for rays with no echo
    values: {layout: livox, no_echo: zero}
  - estimate: 200 000 points a second on four lines, and the blind range, as commonly quoted; the path is our own
    values: {pattern: non_repeating, rings: 4, columns: 5000, min_range: 0.1, quantization: 0.001}
  - estimate: Its intensity shows paint and print
    values: {texel_intensity: true}
