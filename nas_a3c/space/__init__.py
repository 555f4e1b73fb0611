"""Layers, architectures, their costs, and the actions that stand for them."""
