"""Scans and images drawn into a model's canonical camera."""
