# A window, door, balcony or shop, as the camera sees it: a convex quadrilateral.

# The value that this class has in the label image, and its name.
uint8 class_id
string class_name

# Confidence, from 0 to 1.
float32 score

# Four corners in the frame's pixels: top-left, top-right, bottom-right, bottom-left. z is 0.
# (0, 0) is the outer corner of the first pixel. CameraInfo counts from that pixel's centre, so
# subtract 0.5 from x and y before using intrinsics.
geometry_msgs/Polygon polygon

# The same for one object from frame to frame, or 0 for none.
uint32 track_id
