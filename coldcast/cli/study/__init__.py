"""The commands under `coldcast study`."""
