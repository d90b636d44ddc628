<!-- A furnished living room, 7 x 6 x 2.7 m, with clear floor around the origin. Use it as `world: {file: room}`. -->
<mujoco model="room">
  <compiler angle="degree" assetdir="assets"/>
  <!-- A round, stiff friction cone: what friction should hold stays put, in every direction. -->
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="100"/>
  <!-- Without it the garden counts too, and OpenGL's shadow map is too coarse for the room. -->
  <statistic center="0 0 1.2" extent="6"/>
  <visual>
    <headlight ambient="0.42 0.42 0.44" diffuse="0.16 0.16 0.16" specular="0 0 0"/>
  </visual>

  <default>
    <!-- Furniture collides with robots and loose objects. Decoration is only seen, and bounds are only felt. -->
    <default class="furniture">
      <geom type="box"/>
      <default class="decoration">
        <geom contype="0" conaffinity="0"/>
      </default>
      <default class="bounds">
        <geom group="3"/>
      </default>
    </default>
  </default>

  <asset>
    <texture name="sky" type="skybox" file="sky.png" gridsize="6 1" gridlayout="RLUDFB"/>
    <texture name="planks" type="2d" file="planks.png"/>
    <texture name="bricks" type="2d" file="bricks.png"/>
    <texture name="rug" type="2d" file="rug.png"/>
    <texture name="landscape" type="2d" file="landscape.png"/>
    <texture name="tiles" type="2d" file="tiles.png"/>
    <texture name="spines" type="2d" file="spines.png"/>
    <texture name="wood" type="cube" file="wood.png"/>
    <texture name="weave" type="cube" file="weave.png"/>

    <material name="planks" texture="planks" texrepeat="3 4.5" specular="0.15"/>
    <material name="bricks" texture="bricks" texrepeat="11 4.5" specular="0"/>
    <material name="rug" texture="rug" specular="0"/>
    <material name="landscape" texture="landscape" specular="0"/>
    <material name="tiles" texture="tiles" specular="0"/>
    <material name="spines" texture="spines" specular="0"/>
    <material name="oak" texture="wood" rgba="0.88 0.7 0.48 1" specular="0.15"/>
    <material name="walnut" texture="wood" rgba="0.52 0.35 0.24 1" specular="0.2"/>
    <material name="upholstery" texture="weave" rgba="0.25 0.48 0.56 1" specular="0"/>
    <material name="mustard" texture="weave" rgba="0.98 0.74 0.28 1" specular="0"/>
    <material name="coral" texture="weave" rgba="0.9 0.42 0.32 1" specular="0"/>
    <material name="plaster" rgba="0.93 0.9 0.84 1" specular="0"/>
    <material name="sage" rgba="0.66 0.76 0.7 1" specular="0"/>
    <material name="ceiling" rgba="0.95 0.94 0.92 1" emission="0.35" specular="0"/>
    <material name="trim" rgba="0.97 0.97 0.96 1" specular="0.1"/>
    <material name="iron" rgba="0.14 0.14 0.15 1" specular="0.4"/>
    <material name="glaze" rgba="0.9 0.92 0.95 1" specular="0.8" shininess="0.8"/>
    <material name="terracotta" rgba="0.78 0.44 0.3 1" specular="0"/>
    <material name="leaf" rgba="0.24 0.52 0.24 1" specular="0.2"/>
    <material name="lawn" rgba="0.42 0.6 0.3 1" specular="0"/>
    <material name="lampshade" rgba="1 0.92 0.74 1" emission="0.5" specular="0"/>

    <mesh name="vase" file="vase.obj"/>
    <mesh name="pot" file="pot.obj"/>
    <mesh name="shade" file="shade.obj"/>
    <mesh name="foliage" file="foliage.obj" inertia="shell"/>
    <mesh name="books" file="books.obj"/>
    <mesh name="seat" builtin="supersphere" params="16 0.25 0.45" scale="0.31 0.36 0.09"/>
    <mesh name="backrest" builtin="supersphere" params="16 0.45 0.35" scale="0.31 0.1 0.23"/>
    <mesh name="armrest" builtin="supersphere" params="16 0.3 0.25" scale="0.11 0.43 0.27"/>
    <mesh name="cushion" builtin="supersphere" params="16 0.45 1" scale="0.19 0.19 0.07"/>
    <mesh name="pouffe" builtin="supersphere" params="20 1 0.45" scale="0.28 0.28 0.19"/>
  </asset>

  <worldbody>
    <!-- Each named frame is one thing in segmentation and detections, and its name without the number is its class. -->
    <light name="sun" type="directional" pos="0 6 5" dir="-0.42 -0.72 -0.55" diffuse="0.5 0.45 0.36" specular="0.2 0.2 0.2"/>
    <light name="lamp" type="point" pos="0 -0.3 2.3" diffuse="0.46 0.44 0.4" specular="0.25 0.25 0.25"/>

    <frame childclass="furniture">
      <geom name="floor" type="plane" size="3.6 3.1 0.25" material="planks"/>
      <geom name="ceiling" size="3.6 3.1 0.05" pos="0 0 2.75" material="ceiling"/>
      <frame name="wall_1">
        <geom name="east_wall" size="3 1.35 0.05" pos="3.55 0 1.35" xyaxes="0 -1 0 0 0 1" material="bricks"/>
      </frame>
      <frame name="wall_2">
        <geom name="west_wall" size="0.05 3 1.35" pos="-3.55 0 1.35" material="sage"/>
      </frame>
      <frame name="wall_3">
        <geom name="south_wall" size="3.6 0.05 1.35" pos="0 -3.05 1.35" material="plaster"/>
      </frame>
      <geom name="north_wall" class="bounds" size="3.6 0.05 1.35" pos="0 3.05 1.35"/>
      <geom name="pillar" size="0.16 0.16 1.35" pos="-0.6 -2.84 1.35" material="plaster"/>
      <geom name="sofa" class="bounds" size="1.12 0.43 0.4" pos="0.9 2.5 0.4"/>
      <geom name="bookcase" class="bounds" size="0.16 0.8 0.95" pos="3.33 1.35 0.95"/>
      <geom name="pouffe" class="bounds" type="cylinder" size="0.28 0.19" pos="-0.75 1.45 0.19"/>
      <geom name="crate" size="0.3 0.25 0.22" pos="-3.05 -2.5 0.22" euler="0 0 8" material="oak"/>
      <frame name="crate_2">
        <geom name="small_crate" size="0.2 0.18 0.15" pos="-3.08 -2.52 0.59" euler="0 0 -20" material="walnut"/>
      </frame>

      <frame name="coffee_table" pos="0.9 1.3 0">
        <geom name="coffee_table" size="0.55 0.3 0.018" pos="0 0 0.382" material="walnut"/>
        <replicate count="2" offset="0.96 0 0">
          <replicate count="2" offset="0 0.48 0">
            <geom type="cylinder" size="0.016 0.182" pos="-0.48 -0.24 0.182" material="iron"/>
          </replicate>
        </replicate>
        <frame name="vase_1">
          <geom class="decoration" type="mesh" mesh="vase" pos="-0.36 0.1 0.4" material="glaze"/>
        </frame>
        <geom class="decoration" size="0.11 0.08 0.012" pos="0.35 0.08 0.412" euler="0 0 15" material="tiles"/>
      </frame>

      <frame name="dining_table" pos="1.9 -2.1 0">
        <geom name="dining_table" type="cylinder" size="0.55 0.02" pos="0 0 0.73" material="oak"/>
        <geom type="cylinder" size="0.05 0.35" pos="0 0 0.36" material="iron"/>
        <geom type="cylinder" size="0.28 0.012" pos="0 0 0.012" material="iron"/>
        <frame name="vase_2">
          <geom class="decoration" type="mesh" mesh="vase" pos="0.05 0 0.75" material="terracotta"/>
        </frame>
        <replicate count="3" euler="0 0 90">
          <frame name="chair_">
            <geom class="bounds" size="0.2 0.2 0.42" pos="0.72 0 0.42"/>
            <geom class="decoration" size="0.2 0.2 0.02" pos="0.72 0 0.45" material="coral"/>
            <geom class="decoration" size="0.012 0.2 0.09" pos="0.885 0 0.76" material="oak"/>
            <replicate count="2" offset="0 0.34 0">
              <geom class="decoration" size="0.015 0.015 0.215" pos="0.55 -0.17 0.215" material="oak"/>
              <geom class="decoration" size="0.015 0.015 0.42" pos="0.91 -0.17 0.42" material="oak"/>
            </replicate>
          </frame>
        </replicate>
      </frame>

      <frame name="sideboard" pos="-3.27 0.6 0">
        <geom name="sideboard" size="0.22 0.9 0.37" pos="0 0 0.37" material="walnut"/>
        <replicate count="3" offset="0 0.58 0">
          <geom class="decoration" size="0.008 0.275 0.3" pos="0.228 -0.58 0.4" material="trim"/>
          <geom class="decoration" type="sphere" size="0.018" pos="0.25 -0.58 0.6" material="iron"/>
        </replicate>
        <frame name="vase_3">
          <geom class="decoration" type="mesh" mesh="vase" pos="0 0.6 0.74" material="glaze"/>
        </frame>
        <geom class="decoration" type="mesh" mesh="books" pos="-0.1 -0.1 0.74" euler="0 0 180" material="spines"/>
      </frame>

      <replicate count="2" offset="-5.8 0 0">
        <frame name="plant_">
          <geom class="bounds" type="cylinder" size="0.2 0.19" pos="2.85 2.5 0.19"/>
          <geom class="decoration" type="mesh" mesh="pot" pos="2.85 2.5 0" material="terracotta"/>
          <geom class="decoration" type="mesh" mesh="foliage" pos="2.85 2.5 0.32" material="leaf"/>
        </frame>
      </replicate>

      <frame name="floor_lamp" pos="-0.62 2.6 0">
        <geom type="cylinder" size="0.16 0.012" pos="0 0 0.012" material="iron"/>
        <geom type="cylinder" size="0.012 0.7" pos="0 0 0.7" material="iron"/>
        <geom class="decoration" type="mesh" mesh="shade" pos="0 0 1.3" material="lampshade"/>
      </frame>
    </frame>

    <frame childclass="decoration">
      <geom name="rug" size="1.35 0.85 0.001" pos="0.9 1.45 0.001" material="rug"/>
      <frame name="pouffe">
        <geom type="mesh" mesh="pouffe" pos="-0.75 1.45 0.19" material="mustard"/>
      </frame>
      <geom name="ceiling_lamp" type="ellipsoid" size="0.28 0.28 0.07" pos="0 -0.3 2.69" material="lampshade"/>

      <frame name="wall_4" pos="0 3.05 0">
        <geom size="3.6 0.05 0.45" pos="0 0 0.45" material="plaster"/>
        <geom size="3.6 0.05 0.2" pos="0 0 2.5" material="plaster"/>
        <geom size="0.4 0.05 0.7" pos="-3.2 0 1.6" material="plaster"/>
        <geom size="0.4 0.05 0.7" pos="-0.4 0 1.6" material="plaster"/>
        <geom size="0.8 0.05 0.7" pos="2.8 0 1.6" material="plaster"/>
        <replicate count="2" offset="2.8 0 0">
          <frame name="window_">
            <geom size="1.06 0.09 0.02" pos="-1.8 -0.02 0.9" material="trim"/>
            <geom size="1.02 0.06 0.025" pos="-1.8 0 2.3" material="trim"/>
            <geom size="1 0.015 0.015" pos="-1.8 0 1.9" material="trim"/>
            <replicate count="4" offset="0.66 0 0">
              <geom size="0.02 0.03 0.7" pos="-2.79 0 1.6" material="trim"/>
            </replicate>
          </frame>
        </replicate>
      </frame>

      <frame name="garden">
        <geom size="30 20 0.05" pos="0 23.1 -0.05" material="lawn"/>
        <replicate count="4" offset="5.5 -0.9 0">
          <frame name="tree_">
            <geom type="cylinder" size="0.14 1" pos="-8 17 1" material="walnut"/>
            <geom type="ellipsoid" size="1.3 1.3 1.5" pos="-8 17 3" material="leaf"/>
            <geom type="ellipsoid" size="1.1 1 0.9" pos="-7.2 16.6 2.4" material="lawn"/>
          </frame>
        </replicate>
      </frame>

      <frame name="sofa" pos="0.9 2.5 0">
        <geom size="0.95 0.38 0.11" pos="0 0.02 0.19" material="upholstery"/>
        <geom size="0.95 0.06 0.24" pos="0 0.35 0.5" material="upholstery"/>
        <replicate count="3" offset="0.61 0 0">
          <geom type="mesh" mesh="seat" pos="-0.61 -0.06 0.37" material="upholstery"/>
          <geom type="mesh" mesh="backrest" pos="-0.61 0.23 0.64" euler="-10 0 0" material="upholstery"/>
        </replicate>
        <replicate count="2" offset="2.02 0 0">
          <geom type="mesh" mesh="armrest" pos="-1.01 0 0.35" material="upholstery"/>
          <geom type="cylinder" size="0.025 0.05" pos="-1.01 -0.32 0.05" material="walnut"/>
          <geom type="cylinder" size="0.025 0.05" pos="-1.01 0.32 0.05" material="walnut"/>
        </replicate>
        <frame name="cushion_1">
          <geom type="mesh" mesh="cushion" pos="-0.68 0.02 0.62" euler="65 20 0" material="mustard"/>
        </frame>
        <frame name="cushion_2">
          <geom type="mesh" mesh="cushion" pos="0.7 0.02 0.62" euler="65 -25 0" material="coral"/>
        </frame>
      </frame>

      <frame name="bookcase" pos="3.33 1.35 0">
        <geom size="0.008 0.8 0.95" pos="0.155 0 0.95" material="oak"/>
        <replicate count="3" offset="0 0.785 0">
          <geom size="0.16 0.015 0.95" pos="0 -0.785 0.95" material="oak"/>
        </replicate>
        <replicate count="6" offset="0 0 0.365">
          <geom size="0.155 0.78 0.015" pos="0 0 0.06" material="oak"/>
        </replicate>
        <replicate count="3" offset="0 0.04 0.73">
          <geom type="mesh" mesh="books" pos="0.08 -0.76 0.075" material="spines"/>
        </replicate>
        <replicate count="3" offset="0 -0.05 0.365">
          <geom type="mesh" mesh="books" pos="0.08 0.13 0.44" material="spines"/>
        </replicate>
        <frame name="vase_4">
          <geom type="mesh" mesh="vase" pos="0 -0.4 1.17" material="glaze"/>
        </frame>
        <geom size="0.12 0.2 0.11" pos="0 -0.4 0.55" material="mustard"/>
        <geom size="0.12 0.25 0.12" pos="0 0.4 0.195" material="coral"/>
      </frame>

      <frame name="picture_1" pos="3.49 -0.9 1.5" xyaxes="0 -1 0 0 0 1">
        <geom size="0.64 0.44 0.015" material="trim"/>
        <geom size="0.58 0.38 0.018" material="landscape"/>
      </frame>
      <frame name="picture_2" pos="-3.49 0.6 1.6" xyaxes="0 1 0 0 0 1">
        <geom size="0.48 0.48 0.015" material="iron"/>
        <geom size="0.45 0.45 0.018" material="tiles"/>
      </frame>
      <frame name="picture_3" pos="1.4 -2.99 1.6" xyaxes="-1 0 0 0 0 1">
        <geom size="0.43 0.43 0.015" material="walnut"/>
        <geom size="0.4 0.4 0.018" euler="0 0 90" material="tiles"/>
      </frame>
      <frame name="door" pos="-1.8 -3 0">
        <geom size="0.52 0.02 1.06" pos="0 0 1.06" material="trim"/>
        <geom size="0.44 0.035 1.02" pos="0 0 1.02" material="walnut"/>
        <geom type="capsule" size="0.012" fromto="0.36 0.06 1 0.24 0.06 1" material="iron"/>
      </frame>

      <frame name="skirting">
        <geom size="3.5 0.01 0.05" pos="0 2.99 0.05" material="trim"/>
        <geom size="3.5 0.01 0.05" pos="0 -2.99 0.05" material="trim"/>
        <geom size="0.01 3 0.05" pos="-3.49 0 0.05" material="trim"/>
      </frame>
    </frame>
  </worldbody>
</mujoco>
