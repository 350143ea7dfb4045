"""Recipes, the training loop, calibration and export."""
