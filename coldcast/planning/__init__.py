"""From stock and forecasts to decisions: sales lost, what will run out or spoil, what to buy. Pure functions."""
