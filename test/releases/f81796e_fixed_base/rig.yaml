/**:
  ros__parameters:
    robots:
      fixed: {file: ../f81796e_mecanum/robot.urdf, rpy: [0.0, 0.0, 1.0]}
      cart: {file: ../f81796e/cart.urdf, drive: {left: [left_wheel], right: [right_wheel], timeout: 0.0}, xyz: [3.0, 0.0, 0.1]}
      car: {file: car.urdf, xyz: [-3.0, 0.0, 0.1]}
    sensors:
      imu: {type: imu, link: fixed/base, rate: 100.0, delay: 0.05}
