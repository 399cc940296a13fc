# A window, door, balcony or shop: an upright rectangle in the frame of the array's header.
# Lengths are in metres.

# The same from message to message, and in the saved map. Two that merge keep the lower.
uint64 id
uint8 class_id
string class_name

# Top-left, top-right, bottom-right and bottom-left, as seen from the front.
geometry_msgs/Point[4] corners
float32 width
float32 height
# A horizontal unit vector that points out of the front.
geometry_msgs/Vector3 normal

# Of the centre, by rows, in square metres. Errors of the poses are not in it.
float64[9] covariance
# The expected distance from a corner to its true place.
float32 uncertainty
# The number of boxes that it was fitted to.
uint32 observations
# The track_id of the boxes that showed it: the last 8 tracks at most, oldest first.
uint32[] track_ids
