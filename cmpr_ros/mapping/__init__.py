"""Keyframes, the builder, the stored map and its index."""
