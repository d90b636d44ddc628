# A scheduled fault starts or ends. It acts on the samples captured from its start until just before its end.

std_msgs/Header header  # when it starts or ends, on the true clock
string name             # the fault's name
string sensor           # the sensor's name
string type             # such as outage or freeze
bool active             # true at the start, false at the end
string[] topics         # the topics that it affects
