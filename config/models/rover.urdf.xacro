<?xml version="1.0"?>
<!-- A small differential-drive robot, described as it would be for Gazebo. -->
<robot name="rover" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="scan_rate" default="10"/>

  <xacro:property name="wheel_radius" value="0.06"/>
  <xacro:property name="track" value="0.3"/>

  <material name="white"><color rgba="0.93 0.94 0.95 1"/></material>
  <material name="blue"><color rgba="0.15 0.45 0.8 1"/></material>
  <material name="black"><color rgba="0.1 0.1 0.11 1"/></material>

  <xacro:macro name="box_inertia" params="mass x y z xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${mass * (y*y + z*z) / 12}" iyy="${mass * (x*x + z*z) / 12}" izz="${mass * (x*x + y*y) / 12}"
               ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="mount" params="link xyz">
    <joint name="${link}_joint" type="fixed">
      <parent link="base_link"/>
      <child link="${link}"/>
      <origin xyz="${xyz}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="wheel" params="side y">
    <link name="${side}_wheel_link">
      <visual>
        <origin rpy="${pi / 2} 0 0"/>
        <geometry><mesh filename="assets/tyre.obj" scale="${wheel_radius} ${wheel_radius} ${wheel_radius}"/></geometry>
        <material name="black"/>
      </visual>
      <visual>
        <origin rpy="${pi / 2} 0 0"/>
        <geometry><cylinder radius="${0.62 * wheel_radius}" length="0.026"/></geometry>
        <material name="white"/>
      </visual>
      <collision><geometry><sphere radius="${wheel_radius}"/></geometry></collision>
      <xacro:box_inertia mass="0.3" x="0.1" y="0.03" z="0.1"/>
    </link>
    <joint name="${side}_wheel" type="continuous">
      <parent link="base_link"/>
      <child link="${side}_wheel_link"/>
      <origin xyz="0 ${y} 0"/>
      <axis xyz="0 1 0"/>
      <limit effort="3" velocity="25"/>
    </joint>
    <gazebo reference="${side}_wheel_link"><mu1>1.2</mu1><mu2>1.2</mu2></gazebo>
  </xacro:macro>

  <!-- base_link is the middle of the axle. -->
  <link name="base_link">
    <visual>
      <origin xyz="-0.07 0 0.025"/>
      <geometry><mesh filename="assets/chassis.obj" scale="0.64 0.66 0.6"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="-0.07 0 0.025"/>
      <geometry><box size="0.36 0.25 0.096"/></geometry>
    </collision>
    <xacro:box_inertia mass="4" x="0.36" y="0.25" z="0.1" xyz="-0.07 0 0.01"/>
  </link>
  <gazebo reference="base_link">
    <sensor name="bumper" type="contact">
      <update_rate>50</update_rate>
      <topic>bumper</topic>
    </sensor>
  </gazebo>

  <xacro:wheel side="left" y="${track / 2}"/>
  <xacro:wheel side="right" y="${-track / 2}"/>

  <link name="caster">
    <visual><geometry><sphere radius="0.025"/></geometry><material name="black"/></visual>
    <collision><geometry><sphere radius="0.025"/></geometry></collision>
    <xacro:box_inertia mass="0.05" x="0.04" y="0.04" z="0.04"/>
  </link>
  <xacro:mount link="caster" xyz="-0.2 0 ${0.025 - wheel_radius}"/>
  <gazebo reference="caster"><mu1>0</mu1><mu2>0</mu2></gazebo>

  <link name="laser">
    <visual>
      <origin xyz="0 0 -0.025"/>
      <geometry><cylinder radius="0.035" length="0.085"/></geometry>
      <material name="black"/>
    </visual>
  </link>
  <xacro:mount link="laser" xyz="0 0 0.14"/>
  <gazebo reference="laser">
    <sensor name="laser" type="gpu_lidar">
      <update_rate>$(arg scan_rate)</update_rate>
      <topic>scan</topic>
      <gz_frame_id>laser</gz_frame_id>
      <lidar>
        <scan>
          <horizontal>
            <samples>271</samples>
            <min_angle>${-0.75 * pi}</min_angle>
            <max_angle>${0.75 * pi}</max_angle>
          </horizontal>
        </scan>
        <range><min>0.1</min><max>12</max></range>
        <noise><type>gaussian</type><stddev>0.01</stddev></noise>
      </lidar>
    </sensor>
  </gazebo>

  <link name="imu_link"/>
  <xacro:mount link="imu_link" xyz="-0.05 0 0.03"/>
  <gazebo reference="imu_link">
    <sensor name="imu" type="imu">
      <update_rate>100</update_rate>
      <topic>imu</topic>
      <gz_frame_id>imu_link</gz_frame_id>
      <imu>
        <orientation_reference_frame><localization>ENU</localization></orientation_reference_frame>
        <xacro:macro name="axes" params="stddev">
          <x><noise type="gaussian"><stddev>${stddev}</stddev></noise></x>
          <y><noise type="gaussian"><stddev>${stddev}</stddev></noise></y>
          <z><noise type="gaussian"><stddev>${stddev}</stddev></noise></z>
        </xacro:macro>
        <angular_velocity><xacro:axes stddev="0.002"/></angular_velocity>
        <linear_acceleration><xacro:axes stddev="0.02"/></linear_acceleration>
      </imu>
    </sensor>
  </gazebo>

  <link name="camera_link">
    <visual><geometry><box size="0.025 0.08 0.025"/></geometry><material name="white"/></visual>
    <xacro:box_inertia mass="0.07" x="0.025" y="0.08" z="0.025"/>
  </link>
  <joint name="camera_tilt" type="revolute">
    <parent link="base_link"/>
    <child link="camera_link"/>
    <origin xyz="0.09 0 0.09"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.5" upper="1" effort="0.5" velocity="2"/>
  </joint>
  <gazebo reference="camera_link">
    <sensor name="camera" type="rgbd_camera">
      <pose>0.015 0 0 0 0 0</pose>
      <update_rate>15</update_rate>
      <topic>camera</topic>
      <camera>
        <horizontal_fov>1.2</horizontal_fov>
        <image><width>320</width><height>240</height></image>
        <clip><near>0.1</near><far>10</far></clip>
      </camera>
    </sensor>
  </gazebo>

  <gazebo>
    <plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left_wheel</left_joint>
      <right_joint>right_wheel</right_joint>
      <wheel_separation>${track}</wheel_separation>
      <wheel_radius>${wheel_radius}</wheel_radius>
      <topic>cmd_vel</topic>
      <odom_topic>odom</odom_topic>
      <odom_publish_frequency>50</odom_publish_frequency>
    </plugin>
  </gazebo>
</robot>
