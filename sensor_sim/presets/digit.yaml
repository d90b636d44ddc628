device: DIGIT, with the plain gel
type: optical_tactile
figures:
  - source: Quotations of its sensing area (second hand), upright as in TACTO's recording
    values:
      gel_size: [0.016, 0.019]
      width: 240
      height: 320
      marker_rows: 9
      marker_columns: 7
      marker_radius: 0.0
  - source: The settings of gs_sdk
    values:
      rate: 60.0
  - source: Fitted to TACTO's image of an untouched DIGIT
    values:
      background_glows:
        - [0.41, 0.3, 0.29, 0.2, 96, 37, 2]
        - [0.05, 0.49, 0.3, 0.21, 65, 5, 30]
        - [0.95, 0.51, 0.34, 0.4, 0, 77, 17]
        - [0.22, 1.1, 0.64, 1.73, 67, 69, 70]
        - [0.42, 0.71, 0.28, 0.11, 0, 11, 52]
        - [0.82, -0.21, 1.15, 0.33, 17, 40, 106]
  - source: >-
      Fitted to Taxim's colour table of another DIGIT, turned and mirrored so that its lights are on the same sides
    values:
      light_colors: [107, 24, 22, 21, 72, 0, 2, 25, 81]
      light_directions_deg: [216.0, 322.0, 95.0]
      light_elevation_deg: 18.0
      light_contrast: 0.61
      press_brightening: 0.13
  - estimate: The gel's depth and softness and the noise are chosen for their look
    values:
      max_depth: 0.002
      smoothing: 0.00025
      color: {noise: 2.0}
