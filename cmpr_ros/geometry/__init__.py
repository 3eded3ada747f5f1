"""Transforms, trajectories and lenses."""
