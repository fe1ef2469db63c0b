"""Small data of each kind, and records of real trials on it."""

import hashlib
import subprocess

import numpy as np
import pandas as pd
from support import launch_of, trial

from dctppdc import data
from dctppdc.config import spec
from dctppdc.config.settings import applies, with_defaults
from dctppdc.core.trial import run_trial
from dctppdc.program import storage
from dctppdc.results.record import Header, Record

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
ROWS = 1200


def _noisy(shape, noise):
    random = np.random.default_rng(0)
    y = np.arange(ROWS) % 3
    patterns = random.uniform(0.3, 0.7, (3, *shape)).cumsum(-1) / np.arange(1, shape[-1] + 1)
    patterns += 0.03 * np.multiply.outer([-1, 0, 1], (-1) ** np.indices(shape).sum(0))
    return patterns[y] + random.normal(0, noise, (ROWS, *shape)), y


def _counts(x):
    """Channels in different units. Every fourth signal is short, and ends in zeros."""
    x = (x - 0.5) * np.geomspace(300, 9000, x.shape[1])[:, None]
    x[::4, :, 70:] = 0
    return x.astype(np.int16)


def table():
    """With empty cells, text, wild values, a large offset and a constant column."""
    (x, y), random = _noisy((6,), 0.08), np.random.default_rng(1)
    frame = pd.DataFrame(x, columns=list("abcdef"))
    frame["a"] += 5000
    frame["b"] = frame.b.mask(random.random(ROWS) < 0.1 + 0.1 * y)
    frame["c"] *= np.where(random.random(ROWS) < 0.02, random.choice([-1e6, 1e6], ROWS), 1)
    frame["colour"] = np.array(["red", "green", "blue", "grey"])[y + random.integers(0, 2, ROWS)]
    frame["colour"] = frame.colour.mask(random.random(ROWS) < 0.1)
    frame["count"] = random.integers(0, 31, ROWS)
    return frame.assign(label=y)


def write_data(folder, name):
    """The `data` of a spec."""
    if name == "table":
        table().to_csv(folder / "table.csv", index=False)
        return {"source": str(folder / "table.csv")}
    shape, noise, kind, convert = {
        "image": ((3, 9, 12), 0.15, "image", lambda x: (255 * x.clip(0, 1)).astype(np.uint8)),
        "deep image": ((7, 7), 0.1, "image", lambda x: (4000 * x.clip(0, 1)).astype(np.uint16)),
        "signal": ((6, 151), 0.15, "signal", _counts),
    }[name]
    x, y = _noisy(shape, noise)
    np.savez(folder / "rows.npz", x=convert(x), y=y)
    return {"source": str(folder / "rows.npz"), "kind": kind}


def record_of(folder, options, *chosen):
    """A trial for each of `chosen`, which holds those of its settings that matter."""
    read = spec.read({"data": options, "folds": 1}).spec
    loaded, record = data.load(read.data, folder, 0, folds=1), Record(folder / "results")
    record.append(Header(id="a", name="a"))
    record.append(launch_of(read, loaded))
    record.weights(0).parent.mkdir()
    small = {"truncation": 5, "code_width": 5, "epochs": 3, "hidden_width": 17, "ppdc_rounds": 1}
    small["frames"] = 3
    for number, given in enumerate(chosen):
        profile = loaded.samples.profile
        given = {k: v for k, v in (small | given).items() if applies(k, given, profile.kind)}
        settings = with_defaults(given, profile)
        result = run_trial(settings, loaded.samples.dataset(), 0)
        stored = storage.dump(result.program)
        record.weights(number).write_bytes(stored)
        digest = hashlib.sha256(stored).hexdigest()
        record.append(trial(number, 0, 0, settings=settings, metrics=result.metrics, digest=digest))
    return record, loaded.samples


def compiled_constants(header, *flags):
    """The bytes of read-only data that calling the model adds to a program."""
    call = "int call(const model_input_t *x) { return model_predict(x); }"
    (source := header.with_name("call.c")).write_text(f'#include "{header.name}"\n{call}\n')
    subprocess.run(["gcc", *STRICT, *flags, "-c", source, "-o", f"{source}.o"], check=True)
    listed = subprocess.check_output(["size", "-A", f"{source}.o"], text=True).splitlines()
    return sum(int(line.split()[1]) for line in listed if line.startswith((".rodata", ".data")))
