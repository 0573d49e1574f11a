"""What a cell says: a time, a number, a sign or a code."""
