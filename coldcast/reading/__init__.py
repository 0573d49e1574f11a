"""Turns users' files and Kafka messages into checked events."""
