"""The training engine: the split, the choice of recipe, time budgets, calibration, tuning and ranks."""
