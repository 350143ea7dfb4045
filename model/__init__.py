"""Text to scores. Independent of Kafka and the archive."""

from tocsin.model.classifier import Classifier

__all__ = ["Classifier"]
