"""A seeded town with a camera and a LiDAR."""
