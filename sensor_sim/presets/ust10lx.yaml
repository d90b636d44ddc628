device: Hokuyo UST-10LX
type: lidar
figures:
  - source: Users' published configurations (second hand)
    values: {rings: 1, columns: 1081, azimuth_deg: [-135.0, 135.0], rate: 40.0, min_range: 0.06, max_range: 10.0}
  - source: The defaults of the urg_node2 driver
    values: {no_echo: not_a_number, scan_intensities: false}
  - estimate: Half the commonly quoted bound on repeatability of 30 mm, in the driver's millimetres
    values: {noise: 0.015, quantization: 0.001}
