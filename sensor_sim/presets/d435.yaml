device: Intel RealSense D435
type: camera
figures:
  - source: >-
      Intel's papers on tuning depth cameras and on subpixel linearity: 848 × 480 at about 90° across, so a focal length
      of 424 pixels, and a search of 126 pixels, which sets the least depth
    values:
      rate: 30.0
      depth:
        {width: 848, height: 480, fx: 424.0, encoding: 16UC1, baseline: 0.05, disparity_noise: 0.08, min_range: 0.17}
  - estimate: Commonly quoted, and not checked against the datasheet. The mount is the colour camera's
    values:
      {width: 640, height: 480, vertical_fov_deg: 42.5, depth: {xyz: [0.0, -0.015, 0.0], disparity_step: 0.03125}}
  - source: >-
      ClearGrasp's recordings of a D435 on tables, at 0.4 to 1 m: the width over which the noise is alike, and the holes
      round objects and on glass
    values: {depth: {noise_window: 16.0, edge_holes: 0.8, glass_holes: 0.5}}
  - estimate: >-
      The recordings have ramps at small steps and hardly any at large ones, and holes on dark wood, but they end at 1 m
    values: {depth: {flying_pixels: 0.5, signal_range: 8.0}}
  - estimate: Guessed for a room's light, with a rolling shutter that takes most of the period
    values: {readout_time: 0.03, color: {noise: 1.0, shot_noise: 2.0}, depth: {max_incidence_deg: 80.0}}
