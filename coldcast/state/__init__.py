"""Declared, versioned state: what a shard stores, and how it opens in a later coldcast."""
