<!-- The demos' robot: two wheels, a mast and a four-joint arm. -->
<mujoco model="demo">
  <compiler angle="degree" assetdir="assets"/>

  <default>
    <default class="shell">
      <geom contype="0" conaffinity="0" group="2" mass="0" material="shell"/>
    </default>
    <!-- The robot's hulls touch the world, but not each other. -->
    <default class="hull">
      <geom contype="0" conaffinity="1" group="3"/>
    </default>
    <default class="wheel">
      <joint axis="0 1 0" armature="0.01" damping="0.02"/>
      <position kp="60" kv="12" forcerange="-12 12"/>
    </default>
    <default class="arm">
      <joint axis="0 1 0" range="-170 170" armature="0.05" damping="0.2"/>
      <position kp="300" kv="45" forcerange="-40 40"/>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.93 0.94 0.95 1" specular="0.5" shininess="0.6"/>
    <material name="accent" rgba="1 0.45 0.1 1" specular="0.5" shininess="0.6"/>
    <material name="graphite" rgba="0.19 0.2 0.23 1" specular="0.3"/>
    <material name="rubber" rgba="0.08 0.08 0.09 1" specular="0.05"/>
    <material name="gel" rgba="0.15 0.6 0.9 1" specular="0.4"/>
    <mesh name="chassis" file="chassis.obj"/>
    <mesh name="bumper" file="chassis.obj" scale="1.04 1.03 0.35"/>
    <mesh name="deck" file="chassis.obj" scale="0.88 0.84 0.12"/>
    <mesh name="head" file="chassis.obj" scale="0.2 0.46 0.4"/>
    <mesh name="tyre" file="tyre.obj" scale="0.1 0.1 0.1"/>
  </asset>

  <worldbody>
    <!-- base_link is the middle of the axle. -->
    <body name="base_link" pos="-1.8 -0.9 0.0997">
      <freejoint name="base"/>
      <geom name="chassis" class="hull" type="box" size="0.29 0.195 0.08" pos="-0.11 0 0.04" mass="18"/>
      <geom name="caster" class="hull" type="sphere" size="0.04" pos="-0.32 0 -0.06" mass="0.2" condim="1" priority="1"/>
      <geom name="mast" class="hull" type="capsule" size="0.025" fromto="-0.24 0.06 0.12 -0.24 0.06 0.8" mass="1"/>
      <geom class="shell" type="mesh" mesh="chassis" pos="-0.11 0 0.04"/>
      <geom class="shell" type="mesh" mesh="bumper" pos="-0.11 0 -0.02" material="graphite"/>
      <geom class="shell" type="mesh" mesh="deck" pos="-0.11 0 0.122" material="accent"/>
      <geom class="shell" type="sphere" size="0.04" pos="-0.32 0 -0.06" material="rubber"/>
      <geom class="shell" type="cylinder" size="0.022" fromto="-0.24 0.06 0.12 -0.24 0.06 0.8" material="graphite"/>
      <geom class="shell" type="cylinder" size="0.045 0.02" pos="-0.24 0.06 0.15" material="graphite"/>
      <geom class="shell" type="cylinder" size="0.06 0.03" pos="0.06 -0.1 0.16" material="graphite"/>

      <body name="head" pos="-0.22 0.06 0.78" euler="0 14 0">
        <geom class="shell" type="mesh" mesh="head" mass="0.3"/>
        <geom class="shell" type="box" size="0.003 0.058 0.014" pos="0.055 0 0" material="rubber"/>
        <geom class="shell" type="sphere" size="0.009" pos="0.054 0.035 0" material="gel"/>
        <geom class="shell" type="sphere" size="0.009" pos="0.054 -0.035 0" material="gel"/>
      </body>

      <body name="lidar_mount" pos="-0.24 0.06 0.83">
        <geom class="shell" type="cylinder" size="0.042 0.022" material="graphite" mass="0.4"/>
        <geom class="shell" type="cylinder" size="0.036 0.006" pos="0 0 0.028" material="accent"/>
      </body>

      <body name="left_wheel" pos="0 0.23 0" childclass="wheel">
        <joint name="left_wheel"/>
        <geom name="left_wheel" class="hull" type="sphere" size="0.1" mass="1" friction="1.2"/>
        <geom class="shell" type="mesh" mesh="tyre" zaxis="0 1 0" material="rubber"/>
        <geom class="shell" type="cylinder" size="0.062 0.022" zaxis="0 1 0"/>
        <geom class="shell" type="box" size="0.052 0.026 0.01" material="accent"/>
      </body>
      <body name="right_wheel" pos="0 -0.23 0" childclass="wheel">
        <joint name="right_wheel"/>
        <geom name="right_wheel" class="hull" type="sphere" size="0.1" mass="1" friction="1.2"/>
        <geom class="shell" type="mesh" mesh="tyre" zaxis="0 1 0" material="rubber"/>
        <geom class="shell" type="cylinder" size="0.062 0.022" zaxis="0 1 0"/>
        <geom class="shell" type="box" size="0.052 0.026 0.01" material="accent"/>
      </body>

      <!-- With every joint at zero the arm is stowed, and the pad faces down. -->
      <body name="turret" pos="0.06 -0.1 0.19" childclass="arm">
        <joint name="turret" axis="0 0 1"/>
        <geom class="shell" type="cylinder" size="0.048 0.05" pos="0 0 0.05" mass="0.8"/>
        <body name="upper_arm" pos="0 0 0.11" euler="0 -25 0">
          <joint name="shoulder"/>
          <geom name="upper_arm" class="hull" type="capsule" size="0.032" fromto="0 0 0 0 0 0.38" mass="0.9"/>
          <geom class="shell" type="capsule" size="0.032" fromto="0 0 0 0 0 0.38"/>
          <geom class="shell" type="cylinder" size="0.05 0.052" zaxis="0 1 0" material="graphite"/>
          <geom class="shell" type="cylinder" size="0.036 0.056" zaxis="0 1 0" material="accent"/>
          <body name="forearm" pos="0 0 0.38" euler="0 145 0">
            <joint name="elbow"/>
            <geom name="forearm" class="hull" type="capsule" size="0.026" fromto="0 0 0 0 0 0.36" mass="0.6"/>
            <geom class="shell" type="capsule" size="0.026" fromto="0 0 0 0 0 0.36"/>
            <geom class="shell" type="cylinder" size="0.043 0.044" zaxis="0 1 0" material="graphite"/>
            <geom class="shell" type="cylinder" size="0.03 0.048" zaxis="0 1 0" material="accent"/>
            <body name="wrist" pos="0 0 0.36" euler="0 60 0">
              <joint name="wrist"/>
              <geom class="shell" type="cylinder" size="0.034 0.036" zaxis="0 1 0" material="graphite" mass="0.25"/>
              <geom class="shell" type="cylinder" size="0.023 0.04" zaxis="0 1 0" material="accent"/>
              <geom class="shell" type="cylinder" size="0.024 0.03" pos="0 0 0.035"/>
              <!-- The force/torque sensor sits between the wrist and the tool. -->
              <body name="tool" pos="0 0 0.065">
                <geom class="shell" type="cylinder" size="0.029 0.012" pos="0 0 0.012" material="graphite" mass="0.15"/>
                <geom class="shell" type="box" size="0.036 0.036 0.005" pos="0 0 0.029" mass="0.1"/>
                <!-- The origin of `pad` is the middle of its face. -->
                <body name="pad" pos="0 0 0.044">
                  <geom name="pad" type="box" size="0.032 0.032 0.005" pos="0 0 -0.005" mass="0.05" material="gel"
                        contype="0" conaffinity="1"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="left_wheel" joint="left_wheel" class="wheel"/>
    <position name="right_wheel" joint="right_wheel" class="wheel"/>
    <position name="turret" joint="turret" class="arm"/>
    <position name="shoulder" joint="shoulder" class="arm"/>
    <position name="elbow" joint="elbow" class="arm"/>
    <position name="wrist" joint="wrist" class="arm"/>
  </actuator>
</mujoco>
