"""Which rows are taken, passed over or rejected, and which inputs are refused."""
