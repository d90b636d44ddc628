<robot name="r">
  <link name="base" />
  <gazebo reference="base">
    <sensor name="imu" type="imu">
      <update_rate>100</update_rate>
      <imu>
        <angular_velocity>
          <x>
            <noise type="gaussian">
              <stddev>0.001</stddev>
              <dynamic_bias_stddev>0.01</dynamic_bias_stddev>
              <dynamic_bias_correlation_time>400</dynamic_bias_correlation_time>
            </noise>
          </x>
          <y>
            <noise type="gaussian">
              <dynamic_bias_stddev>0.01</dynamic_bias_stddev>
            </noise>
          </y>
        </angular_velocity>
      </imu>
    </sensor>
    <sensor name="gps" type="navsat">
      <update_rate>10</update_rate>
      <navsat>
        <velocity_sensing>
          <horizontal>
            <noise type="gaussian">
              <stddev>0.1</stddev>
            </noise>
          </horizontal>
        </velocity_sensing>
      </navsat>
    </sensor>
  </gazebo>
</robot>
