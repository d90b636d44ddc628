<?xml version="1.0"?>
<!-- Fast DDS's default shared memory is smaller than one image, so best-effort subscribers lose most of them.
     The segment is 64 MiB. In a container with Docker's default 64 MB of /dev/shm, make it 16777216. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="sensor_sim" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
