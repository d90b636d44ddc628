<robot name="cart">
  <link name="base_link">
    <inertial>
      <origin xyz="-0.04 0 0"/><mass value="3"/><inertia ixx="0.02" iyy="0.02" izz="0.03" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.3 0.2 0.06"/></geometry></visual>
    <collision><origin xyz="-0.12 0 -0.04"/><geometry><sphere radius="0.02"/></geometry></collision>
  </link>
  <link name="left">
    <inertial><mass value="0.3"/><inertia ixx="4e-4" iyy="6e-4" izz="4e-4" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.06"/></geometry></collision>
  </link>
  <joint name="left_wheel" type="continuous">
    <parent link="base_link"/><child link="left"/><origin xyz="0 0.15 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="right">
    <inertial><mass value="0.3"/><inertia ixx="4e-4" iyy="6e-4" izz="4e-4" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.06"/></geometry></collision>
  </link>
  <joint name="right_wheel" type="continuous">
    <parent link="base_link"/><child link="right"/><origin xyz="0 -0.15 0"/><axis xyz="0 1 0"/>
  </joint>
  <gazebo reference="base_link">
    <mu1>0</mu1><mu2>0</mu2>
    <sensor name="laser" type="gpu_lidar">
      <pose>0 0 0.1 0 0 0</pose><update_rate>50</update_rate><topic>scan</topic>
      <lidar>
        <scan><horizontal><samples>9</samples><min_angle>-0.4</min_angle><max_angle>0.4</max_angle></horizontal></scan>
        <range><min>0.1</min><max>10</max><resolution>0.01</resolution></range>
      </lidar>
    </sensor>
  </gazebo>
</robot>
