"""Running, scoring and explaining a model that is already open."""
