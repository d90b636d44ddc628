device: Ouster OS1-64, revision 7, in its 1024x10 mode
type: lidar
figures:
  - source: Ouster's OS1 datasheet, and the defaults of the ouster-ros driver, in whose frame os_lidar a turn starts at +x
    values: {rings: 64, columns: 1024, rate: 10.0, layout: ouster, quantization: 0.001, azimuth_deg: [0.0, 360.0], clockwise: true}
  - source: The metadata of an OS1-128 among the test data of Ouster's SDK, of which this model has every second beam
    values: {elevation_deg: [-21.95, 20.21], azimuth_offsets_deg: [4.2, -1.4], beam_origin_offset: 0.0167}
  - source: Three turns of an OS1-128 of revision 6 in the same data, on smooth surfaces from 3 to 20 m
    values: {noise: 0.012}
  - source: Isaac Sim's profiles of revisions 6 and 7 (second hand)
    values: {min_range: 0.5, max_range: 170.0, range_at_10_percent: 90.0}
  - estimate: The latency of under 10 ms is taken at its bound
    values: {delay: 0.01}
  - estimate: Its intensity shows paint and print
    values: {texel_intensity: true}
