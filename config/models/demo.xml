<!-- The demo: a two-wheeled robot with a four-joint arm, in the room, and a block for its pad to press. -->
<mujoco model="demo">
  <include file="room.xml"/>

  <worldbody>
    <body name="block" pos="1.016 1.11 0.418" euler="0 0 25">
      <freejoint name="block"/>
      <geom name="block" type="box" size="0.018 0.018 0.018" mass="0.1" rgba="0.9 0.16 0.14 1"/>
    </body>
  </worldbody>

  <include file="demo_robot.xml"/>
</mujoco>
