<!-- A ball on a pad, an arm, and a wall to look at. -->
<mujoco>
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <worldbody>
    <light pos="0 0 3"/>
    <geom name="floor" type="plane" size="5 5 0.1"/>
    <geom name="wall" type="box" pos="2.5 0 1" size="0.5 3 1" rgba="0.8 0.2 0.2 1"/>
    <body name="pad" pos="0 1 0.5">
      <geom type="box" size="0.04 0.04 0.01" pos="0 0 -0.01"/>
    </body>
    <body name="ball" pos="0.001 1 0.5199">
      <freejoint/>
      <geom size="0.02" mass="0.2"/>
    </body>
    <body name="arm" pos="0 -1 1">
      <joint name="shoulder" axis="0 1 0" damping="0.5"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02" mass="1"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder" kp="50"/>
  </actuator>
</mujoco>
