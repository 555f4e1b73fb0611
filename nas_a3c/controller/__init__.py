"""The actor-critic and its guide. They know nothing of images or SQL."""
