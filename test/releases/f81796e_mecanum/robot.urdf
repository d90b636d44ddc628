<robot xmlns:gz="http://gazebosim.org/schema" name="mecanum">
  <link name="base">
    <inertial>
      <origin xyz="0.0 0 0" />
      <mass value="10" />
      <inertia ixx="0.2" iyy="0.3" izz="0.4" ixy="0" ixz="0" iyz="0" />
    </inertial>
  </link>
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
    <parent link="base" />
    <child link="fl" />
    <origin xyz="0.2 0.15 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
  </joint>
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
    <origin xyz="-0.2 0.15 0.0" rpy="0 0 0.0" />
    <axis xyz="0 1 0" />
    <limit effort="50" velocity="100" />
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
    <parent link="base" />
    <child link="fr" />
    <origin xyz="0.2 -0.15 0.0" rpy="0 0 0.0" />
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
    <origin xyz="-0.2 -0.15 0.0" rpy="0 0 0.0" />
    <axis xyz="0 -1 0" />
    <limit effort="50" velocity="100" />
  </joint>
  <gazebo>
    <plugin name="drive" filename="gz-sim-mecanum-drive-system">
      <front_left_joint>fl</front_left_joint>
      <back_left_joint>rl</back_left_joint>
      <front_right_joint>fr</front_right_joint>
      <back_right_joint>rr</back_right_joint>
      <wheelbase>0.4</wheelbase>
      <max_velocity>0.3</max_velocity>
      <topic>go</topic>
    </plugin>
  </gazebo>
  <gazebo reference="fl">
    <collision>
      <surface>
        <friction>
          <ode>
            <mu>1</mu>
            <mu2>0</mu2>
            <fdir1 gz:expressed_in="base">1 -1.0 0</fdir1>
          </ode>
        </friction>
      </surface>
    </collision>
  </gazebo>
  <gazebo reference="rl">
    <collision>
      <surface>
        <friction>
          <ode>
            <mu>1</mu>
            <mu2>0</mu2>
            <fdir1 gz:expressed_in="base">1 1.0 0</fdir1>
          </ode>
        </friction>
      </surface>
    </collision>
  </gazebo>
  <gazebo reference="fr">
    <collision>
      <surface>
        <friction>
          <ode>
            <mu>1</mu>
            <mu2>0</mu2>
            <fdir1 gz:expressed_in="base">1 1.0 0</fdir1>
          </ode>
        </friction>
      </surface>
    </collision>
  </gazebo>
  <gazebo reference="rr">
    <collision>
      <surface>
        <friction>
          <ode>
            <mu>1</mu>
            <mu2>0</mu2>
            <fdir1 gz:expressed_in="base">1 -1.0 0</fdir1>
          </ode>
        </friction>
      </surface>
    </collision>
  </gazebo>
</robot>
