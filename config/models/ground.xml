<!-- An open, chequered floor under a sky. Use it as `world: {file: ground}`. -->
<mujoco model="ground">
  <compiler assetdir="assets"/>
  <!-- A round, stiff friction cone: what friction should hold stays put, in every direction. -->
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="100"/>
  <visual>
    <headlight ambient="0.4 0.4 0.42" diffuse="0.15 0.15 0.15" specular="0 0 0"/>
  </visual>
  <asset>
    <texture name="sky" type="skybox" file="sky.png" gridsize="6 1" gridlayout="RLUDFB"/>
    <texture name="chequer" type="2d" builtin="checker" rgb1="0.62 0.64 0.66" rgb2="0.5 0.53 0.56" width="128" height="128"/>
    <material name="chequer" texture="chequer" texrepeat="100 100" specular="0"/>
  </asset>
  <worldbody>
    <light name="sun" type="directional" pos="0 0 5" dir="0.3 0.4 -0.85" diffuse="0.6 0.58 0.54"/>
    <geom name="floor" type="plane" size="100 100 1" material="chequer"/>
  </worldbody>
</mujoco>
