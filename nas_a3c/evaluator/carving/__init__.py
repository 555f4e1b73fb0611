"""Carving: smaller networks that keep a trained parent's weights, and are scored without training.

`reading` turns a Keras model into a graph, `ranking` sorts its channels by worth, `repair` fits a
child's layers to the parent's outputs, and `carver` does those jobs in a trainer.
"""
