"""Neural architecture search for image classifiers, with an actor-critic controller."""
