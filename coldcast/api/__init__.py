"""The Python API: `coldcast.api.history` replays and backtests, and `coldcast.api.subscriber` follows forecasts."""
