"""Decoding image files and arrays into the values that a model takes."""
