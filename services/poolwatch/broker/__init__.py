"""What shippers and workers both need of Kafka: connecting to it, and the topics."""
