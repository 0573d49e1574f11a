"""A seeded, simulated cold chain for the demo, the tests and the benchmarks."""
