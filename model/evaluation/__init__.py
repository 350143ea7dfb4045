"""Metrics, reports and plots for runs and models."""
