"""Retrieval, re-ranking, pose and tracking."""
