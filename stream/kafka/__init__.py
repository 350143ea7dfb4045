"""The Kafka worker, the input feed and the surge app. docs/guarantee.md describes the commit protocol."""
