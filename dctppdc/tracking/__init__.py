"""MLflow, which a separate process fills from the record."""
