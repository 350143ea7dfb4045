"""The processing pipeline and its drivers: replay, the Kafka worker and surge detection."""
