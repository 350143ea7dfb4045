"""Torch modules: encoders, ensemble layers and heads."""
