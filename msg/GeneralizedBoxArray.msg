# The boxes of one frame, in order of falling score. The header is the frame's.
std_msgs/Header header
GeneralizedBox[] boxes
