"""What the four kinds of simulated annealing share.

They follow section 6 of Mazzeo, Arnautov, Fetzer and Romano, "SGXTuner: Performance Enhancement
of Intel SGX Applications via Stochastic Optimization". docs/strategies.md lists what the paper
leaves open, and what was chosen.
"""
