"""Measurements: how well an attack transfers, and how fast it runs."""
