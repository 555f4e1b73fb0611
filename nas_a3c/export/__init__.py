"""Writing model files for each runtime, and opening them again."""
