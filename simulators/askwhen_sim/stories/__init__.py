"""What happens at each simulated site. None of them reads the numbers of the model that watches it."""
