"""Replay of files through the pipeline in one process, optionally paced by the posts' timestamps."""
