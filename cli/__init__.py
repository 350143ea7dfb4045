"""Thin commands: parse the call, use the library, print."""
