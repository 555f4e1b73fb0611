"""What every search shares: its stages, budget, memo, ladder and stored state."""
