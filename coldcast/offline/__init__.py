"""Drives the engine from files, with no server."""
