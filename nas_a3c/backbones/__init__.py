"""Pretrained networks as blocks, and the fetching of their weights."""
