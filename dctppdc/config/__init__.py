"""What a spec may say: settings, metrics, data options and the space. It imports no torch."""
