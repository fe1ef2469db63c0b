"""One trial in torch. It knows nothing of Ray, Optuna or MLflow."""
