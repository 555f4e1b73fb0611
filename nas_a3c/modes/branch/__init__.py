"""The search among branches that are solved in closed form: the default for signals."""
