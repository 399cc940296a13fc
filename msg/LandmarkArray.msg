# The landmarks around the vehicle. Each message replaces the one before.
# The header has the odometry's frame, and the stamp of the last frame that was mapped.
std_msgs/Header header
Landmark[] landmarks
