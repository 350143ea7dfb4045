"""Logging, health, metrics, signals and retries, for every long-running command."""
