"""What a spec may say: settings, metrics, data options and the space. No heavy imports."""
