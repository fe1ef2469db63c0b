"""A model in use: its files, predictions and codes, and the scikit-learn transformers."""
