"""The search by growing: episodes add layers to the empty network, and the best few then race."""
