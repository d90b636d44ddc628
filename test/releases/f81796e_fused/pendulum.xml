<mujoco>
  <worldbody>
    <body name="stand">
      <geom name="stand" type="box" size="0.2 0.2 0.1"/>
      <body name="arm" pos="0 0 1">
        <joint name="swing" axis="0 1 0"/>
        <geom name="arm" size="0.02" pos="0.1 0 0"/>
        <body name="bob" pos="0.5 0 0" euler="0 0 90"><geom name="bob" size="0.05"/></body>
      </body>
      <body name="rim" pos="0.5 0 0"><geom name="rim" type="box" size="0.2 0.2 0.1"/></body>
    </body>
    <body name="ball" pos="0.5 0 0.15"><freejoint/><geom name="ball" size="0.05"/></body>
  </worldbody>
</mujoco>
