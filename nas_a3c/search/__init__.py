"""The search itself. `run.py` reads from top to bottom, and leads to every other part."""
