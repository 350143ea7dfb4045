"""A real Kafka and a real Postgres on loopback.

They start before .venv exists, so all modules but scratch.py use only the standard library of Python 3.9+.
"""
