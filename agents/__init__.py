"""The Faust app: it carries events from Kafka to the engine, and results back."""
