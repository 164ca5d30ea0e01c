"""Publishes the events of a host's logs to Kafka."""
