"""Bags, dataset folders and message decoding behind one interface."""
