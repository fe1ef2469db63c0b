"""Optuna: the study, the sampler and early stopping."""
