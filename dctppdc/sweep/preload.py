"""Imported by a private Ray's workers as they start, while the driver is still setting up."""

import gc

gc.disable()  # these imports make a million objects and little garbage

import ray.tune  # noqa: E402, F401

import dctppdc.sweep.worker  # noqa: E402, F401

gc.freeze()
gc.enable()
