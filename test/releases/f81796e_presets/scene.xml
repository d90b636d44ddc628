<mujoco>
  <option timestep="0.002"/>
  <worldbody>
    <geom name="room" type="box" size="4 3 2" contype="0" conaffinity="0"/>
    <body name="finger" pos="0 0 1.5"><geom size="0.01"/></body>
  </worldbody>
</mujoco>
