uint32 offset_time  # after the scan's timebase [ns]
float32 x
float32 y
float32 z
uint8 reflectivity
uint8 tag
uint8 line
