"""The ROS 2 nodes: messages in, messages out."""
