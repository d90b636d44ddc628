<mujoco>
  <compiler fusestatic="true"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="post" pos="3 0 0.5"><geom name="post" size="0.1"/></body>
  </worldbody>
</mujoco>
