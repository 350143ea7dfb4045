"""Readers for labelled files, run files, taxonomies and public corpora."""
