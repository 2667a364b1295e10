"""The benchmark suite, the simulated chip and the papers' experiments."""
