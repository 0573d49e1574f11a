"""The ground floor: events, time, settings and errors."""
