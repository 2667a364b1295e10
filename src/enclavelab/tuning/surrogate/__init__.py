"""The model behind the `bayes` strategy: a Gaussian process over a grid of configurations."""
