"""Optuna: the study and the samplers."""
