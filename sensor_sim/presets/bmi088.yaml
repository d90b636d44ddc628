device: Bosch BMI088, at its widest ranges
type: imu
figures:
  - source: Bosch's datasheet, with ±24 g and ±2000 °/s in 16 bits
    values:
      accelerometer: {limit: 235.36, quantization: 7.1826e-3}
      gyroscope: {limit: 34.907, quantization: 1.0653e-3}
  - source: Bosch's datasheet; the device does not estimate its orientation
    values: {orientation: false}
  - source: Several agreeing quotations of the datasheet (second hand), with 160 and 190 µg/√Hz and 0.014 °/s/√Hz
    values:
      accelerometer: {noise_density: [1.569e-3, 1.569e-3, 1.863e-3]}
      gyroscope: {noise_density: 2.44e-4}
  - estimate: The quoted offsets of 20 mg and ±1 °/s are taken as 3σ
    values:
      accelerometer: {bias_sigma: 0.0654}
      gyroscope: {bias_sigma: 5.82e-3}
  - estimate: No random walk is published, so these are typical of consumer MEMS parts; the rate is a common setting
    values:
      rate: 200.0
      accelerometer: {random_walk: 4.0e-4}
      gyroscope: {random_walk: 2.0e-5}
