# One scan of a Livox LiDAR. The fields are those of Livox's driver, so that the type's hash is the same.
std_msgs/Header header
uint64 timebase  # [ns]
uint32 point_num
uint8 lidar_id
uint8[3] rsvd
CustomPoint[] points
