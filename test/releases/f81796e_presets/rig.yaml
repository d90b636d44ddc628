# Every preset whose figures have been corrected since the release.
/**:
  ros__parameters:
    world: {file: scene.xml}
    sensors:
      vlp16: {preset: vlp16, columns: 4, rate: 50.0, delay: 0.01}
      os1_64: {preset: os1_64, columns: 4, rate: 50.0}
      os1_128: {preset: os1_128, columns: 4, rate: 50.0}
      mid360: {preset: mid360, columns: 4, rate: 50.0}
      ust10lx: {preset: ust10lx, columns: 4, rate: 50.0}
      d435: {preset: d435, width: 16, height: 12, rate: 50.0, readout_time: 0.0, depth: {width: 16, height: 12}}
      digit: {preset: digit, link: finger, width: 12, height: 12, rate: 50.0}
      gelsight_mini: {preset: gelsight_mini, link: finger, width: 16, height: 12, rate: 50.0}
