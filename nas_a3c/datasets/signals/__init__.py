"""Signals that are files: sounds, sensor logs and tables of series, cut into inputs."""
