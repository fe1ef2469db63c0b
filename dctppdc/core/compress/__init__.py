"""Compressors. Each is a function from a `contract.Job` to a `contract.Fitted`."""
