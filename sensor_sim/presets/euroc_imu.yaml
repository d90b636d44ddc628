device: Analog Devices ADIS16448, as in the EuRoC MAV data set
type: imu
figures:
  - source: The data set's imu0/sensor.yaml
    values:
      rate: 200.0
      accelerometer: {noise_density: 2.0e-3, random_walk: 3.0e-3}
      gyroscope: {noise_density: 1.6968e-4, random_walk: 1.9393e-5}
  - source: The data set's imu0/data.csv, which has no orientation
    values: {orientation: false}
