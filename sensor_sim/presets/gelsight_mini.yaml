device: GelSight Mini, with the marker gel
type: optical_tactile
figures:
  - source: Quotations of GelSight's datasheet (second hand), and the image size in common use
    values:
      gel_size: [0.0186, 0.0143]
      max_depth: 0.00425
      width: 320
      height: 240
  - estimate: The frame rate and the grid of markers are not confirmed
    values:
      rate: 25.0
      marker_rows: 7
      marker_columns: 9
  - source: Fitted to gs_sdk's images of a plain gel, untouched and under a ball that is taken to be 6.35 mm across
    values:
      background_glows:
        - [0.46, 0.03, 0.55, 0.31, 0, 46, 70]
        - [0.41, 0.47, 0.55, 0.14, 18, 4, 36]
        - [0.48, 0.72, 0.69, 0.65, 49, 97, 82]
        - [0.47, 0.61, 0.28, 0.29, 90, 2, 20]
      light_colors: [147, 22, 15, 0, 80, 36, 0, 10, 98]
      light_directions_deg: [266.0, 17.0, 98.0]
      light_elevation_deg: 24.0
      light_contrast: 0.62
      press_brightening: 0.28
  - estimate: The dots' size and the noise are chosen for their look
    values:
      marker_radius: 0.0003
      color: {noise: 1.0}
