"""The Python API, over which the command is a thin layer. `nas_a3c` exports what is public."""
