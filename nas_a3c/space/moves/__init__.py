"""The moves that an episode may make: add a layer, edit a design, or add a branch."""
