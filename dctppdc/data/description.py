"""What a record says of the loaded data: its counts, its notes and its fingerprint."""

import math

import numpy as np
import xxhash

from dctppdc.data.chunk import CHUNK_VALUES, Reading
from dctppdc.data.dataset import SPLITS, Samples
from dctppdc.data.relations import Relation
from dctppdc.data.schema import DataInfo, Schema
from dctppdc.data.wording import listed
from dctppdc.errors import InputError


def describe(
    samples: Samples, schema: Schema, together: bool, relation: Relation, reading: Reading
) -> DataInfo:
    train, validation, test = parts = [samples.y[samples.rows(split)] for split in range(3)]
    counts = np.bincount(train, minlength=samples.n_classes)
    if absent := [name for name, count in zip(schema.classes, counts, strict=True) if not count]:
        if any(len(held) and not counts[held].any() for held in (validation, test)):
            raise InputError(
                f"{reading.options.source}: the held-out rows' classes ({listed(absent)}) are not "
                "among the training rows'; name them alike in every split."
            )
        reading.note(f"Classes with no training row can never be predicted: {listed(absent)}.")
    scored = validation if len(validation) else train
    return DataInfo(
        source=reading.options.source,
        fingerprint=_fingerprint(samples, schema),
        rows={name: len(y) for name, y in zip(SPLITS, parts, strict=True)},
        majority_accuracy=float(np.mean(scored == counts.argmax())),
        folds=samples.folds,
        copies_together=together,
        notes=reading.notes,
        found=reading.found,
        unstated=tuple(sorted(reading.like.unstated if reading.like else reading.unstated)),
        held_out=relation.held_out,
        estimate_for=relation.estimate_for,
        no_estimate=relation.no_estimate or (reading.like.no_estimate if reading.like else None),
        caveat=relation.caveat,
        schema_=schema,
    )


def _fingerprint(samples: Samples, schema: Schema) -> str:
    """A hash of each split's encoded rows and labels. Records hold it, so it must not change."""
    digest = xxhash.xxh3_128(repr(schema.classes).encode())
    step = max(1, CHUNK_VALUES // math.prod(samples.shape))
    for rows in map(samples.rows, range(len(SPLITS))):
        y = samples.y[rows]
        digest.update(f"{samples.x.dtype}{(len(y), *samples.shape)}".encode())
        for start in range(rows.start, rows.stop, step):
            digest.update(samples.encoded(slice(start, min(start + step, rows.stop))).x.data)
        digest.update(f"{y.dtype}{y.shape}".encode())
        digest.update(y.data)
    if samples.fold is not None:
        digest.update(samples.fold.data)
    return digest.hexdigest()
