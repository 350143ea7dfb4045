"""`tocsin surge`: surge detection on the topics that the workers publish. See docs/surges.md."""
