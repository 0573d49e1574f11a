"""What lives in Kafka and Redis: topics, messages and checkpoints."""
