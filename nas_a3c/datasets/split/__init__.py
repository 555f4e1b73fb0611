"""Splitting inputs so that no held-out input is known from training."""
