"""The learners. Each is a `contract.Fit`."""
