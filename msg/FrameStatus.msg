# What became of one frame that the parser took up, and what it cost. The header is the frame's.
std_msgs/Header header

# Why the frame has no result. Empty if it has one.
string error

# Milliseconds spent waiting for the parser, converting to RGB, parsing and publishing.
float32 queue_ms
float32 decode_ms
float32 parse_ms
float32 publish_ms

# The node's processor time since it started, and its resident memory.
float64 cpu_seconds
uint64 memory_bytes
