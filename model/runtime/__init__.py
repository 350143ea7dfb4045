"""Runtimes that execute a network on token ids: ONNX Runtime and torch."""
