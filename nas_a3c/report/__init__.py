"""What a run found, for people and their tools. Everything here reads `search.db` alone.

Nothing is imported here, so that `show` does not wait for matplotlib.
"""
