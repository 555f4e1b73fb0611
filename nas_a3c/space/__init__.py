"""Layers, architectures, their costs, and the actions that stand for them.

The names exported here are public: a user's own blocks need them.
"""

from nas_a3c.layers.blocks import Block
from nas_a3c.layers.cost import Cost, Unbuildable

__all__ = ["Block", "Cost", "Unbuildable"]
