"""From stock readings to a balance for every hour."""
