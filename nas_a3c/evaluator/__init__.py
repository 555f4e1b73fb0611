"""Building, training and scoring networks. Knows nothing of policies or the store."""
