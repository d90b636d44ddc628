<robot name="test">
  <link name="base">
    <inertial>
      <origin xyz="0.25 0 0" />
      <mass value="10" />
      <inertia ixx="0.2" iyy="0.3" izz="0.4" ixy="0" ixz="0" iyz="0" />
    </inertial>
  </link>
  <link name="rl">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.5" />
      <inertia ixx="0.0013" iyy="0.0025" izz="0.0013" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <collision>
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
      <origin rpy="1.5707963267948966 0 0" />
    </collision>
  </link>
  <joint name="rl" type="continuous">
    <parent link="base" />
    <child link="rl" />
    <origin xyz="0 0.15 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
  </joint>
  <link name="rr">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.5" />
      <inertia ixx="0.0013" iyy="0.0025" izz="0.0013" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <collision>
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
      <origin rpy="1.5707963267948966 0 0" />
    </collision>
  </link>
  <joint name="rr" type="continuous">
    <parent link="base" />
    <child link="rr" />
    <origin xyz="0 -0.15 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
  </joint>
  <link name="fl_knuckle">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.1" />
      <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0" />
    </inertial>
  </link>
  <joint name="fl_steer" type="revolute">
    <parent link="base" />
    <child link="fl_knuckle" />
    <origin xyz="0.5 0.12 0" />
    <axis xyz="0 0 1" />
    <limit lower="-0.7" upper="0.7" effort="50" velocity="4" />
  </joint>
  <link name="fl">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.5" />
      <inertia ixx="0.0013" iyy="0.0025" izz="0.0013" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <collision>
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
      <origin rpy="1.5707963267948966 0 0" />
    </collision>
  </link>
  <joint name="fl" type="continuous">
    <parent link="fl_knuckle" />
    <child link="fl" />
    <origin xyz="0 0.03 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
  </joint>
  <link name="fr_knuckle">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.1" />
      <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0" />
    </inertial>
  </link>
  <joint name="fr_steer" type="revolute">
    <parent link="base" />
    <child link="fr_knuckle" />
    <origin xyz="0.5 -0.12 0" />
    <axis xyz="0 0 -1" />
    <limit lower="-0.7" upper="0.7" effort="50" velocity="4" />
  </joint>
  <link name="fr">
    <inertial>
      <origin xyz="0 0 0" />
      <mass value="0.5" />
      <inertia ixx="0.0013" iyy="0.0025" izz="0.0013" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <collision>
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
      <origin rpy="1.5707963267948966 0 0" />
    </collision>
  </link>
  <joint name="fr" type="continuous">
    <parent link="fr_knuckle" />
    <child link="fr" />
    <origin xyz="0 -0.03 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
  </joint>
  <gazebo>
    <plugin name="drive" filename="gz-sim-ackermann-steering-system">
      <left_joint>rl</left_joint>
      <right_joint>rr</right_joint>
      <left_steering_joint>fl_steer</left_steering_joint>
      <right_steering_joint>fr_steer</right_steering_joint>
    </plugin>
  </gazebo>
</robot>
