# Three objects in the living room, with other places, looks, lights and camera at every reset.
/**:
  ros__parameters:
    compression: zstd
    world: {file: room}
    objects:
      crate: {shape: box, size: [0.35, 0.3, 0.25]}
      ball: {shape: sphere, radius: 0.12}
      can: {shape: cylinder, radius: 0.08, length: 0.3}
    sensors:
      cam:
        type: camera
        channels: [color, segmentation, detections]
        segmentation_level: entity
        look_at: [0, -0.3, 0.1]
        xyz: [0, -2, 1]
        rate: 10
        capture_offset: 0.1  # Each episode's one frame is taken at its end.
    randomize:
      # Each object has a strip of the floor to itself, so that none starts inside another.
      objects.crate.xyz: {low: [-0.9, -0.9, 0.125], high: [-0.4, 0.3, 0.125]}
      objects.ball.xyz: {low: [-0.04, -0.9, 0.12], high: [0.25, 0.3, 0.12]}
      objects.can.xyz: {low: [0.46, -0.9, 0.15], high: [0.9, 0.3, 0.15]}
      objects.crate.rpy: {low: [0, 0, -3.14], high: [0, 0, 3.14]}
      objects.ball.color: {low: [0, 0, 0], high: [1, 1, 1]}
      objects.can.color: {low: [0, 0, 0], high: [1, 1, 1]}
      objects.crate.texture: &textures
        choice:
          - package://sensor_sim/config/models/assets/planks.png
          - package://sensor_sim/config/models/assets/bricks.png
          - package://sensor_sim/config/models/assets/tiles.png
          - package://sensor_sim/config/models/assets/warehouse_floor.png
      geoms.floor.texture: *textures
      lights.lamp.xyz: {low: [-2, -2, 1.8], high: [2, 2, 2.4]}
      lights.lamp.color: {low: [0.3, 0.3, 0.3], high: [0.6, 0.6, 0.6]}
      lights.headlight.brightness: {low: 0.5, high: 1.2}
      sensors.cam.xyz: {low: [-2.2, -2.2, 0.5], high: [0.8, -1.5, 1.8]}
      sensors.cam.look_at: {mean: [0, -0.3, 0.1], sigma: 0.15}
      sensors.cam.vertical_fov_deg: {low: 40, high: 65}
      sensors.cam.color.noise: {low: 0, high: 4}
