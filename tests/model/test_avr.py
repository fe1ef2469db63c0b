"""The C header where `int` has 16 bits: on a simulated AVR it gives this machine's scores."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exporting import record_of, write_data

import dctppdc
from dctppdc.model import raw_inputs
from dctppdc.model.c import compiled, header
from dctppdc.model.export import export

pytestmark = pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs avr-gcc and simavr"
)
CHIP, ROWS = "atmega1284p", 6  # its 16 kB of RAM must hold the constants too
MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdio.h>
#define log1pf(v) logf(1 + (v)) /* which avr-libc lacks */
#include "model.h"

static const model_input_t rows[][MODEL_INPUTS] PROGMEM = {ROWS};

static void say(char kind, uint32_t value)
{
    char line[16];
    sprintf(line, "<%c%08lx>\\n", kind, value);
    for (const char *c = line; *c; c++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *c;
    }
}

int main(void)
{
    static model_input_t x[MODEL_INPUTS];
    union { float values[MODEL_CLASSES]; uint32_t bits[MODEL_CLASSES]; } scores;
    UCSR0B = 1 << TXEN0;
    for (unsigned row = 0; row < sizeof rows / sizeof *rows; row++) {
        memcpy_P(x, rows[row], sizeof x);
        model_scores(x, scores.values);
        for (int i = 0; i < MODEL_CLASSES; i++) say('s', scores.bits[i]);
        say('c', model_predict(x));
    }
    cli(); /* the simulator ends at a sleep that nothing can wake */
    sleep_mode();
}
"""
CNN = {"model": "cnn", "hidden_width": 8, "learning_rate": 0.01, "epochs": 6}
CASES = {
    "image": [
        {"preprocessing": "dct", "weight_bits": 4},
        {"preprocessing": "dct_end", "bits": 16},
        {"preprocessing": "dct", "weight_bits": 8, **CNN},
        {"preprocessing": "raw", "weight_bits": 8},
        {"preprocessing": "raw", "weight_bits": 2, **CNN},
        {"preprocessing": "resize", "bits": 4},
        {"preprocessing": "select", "weight_bits": 2},
    ],
    "deep image": [
        {"preprocessing": "dct", "weight_bits": 4},
        {"preprocessing": "pca", "weight_bits": 8},
    ],
    "signal": [
        {"preprocessing": "dct", "bits": 8},
        {"preprocessing": "select_bands", "code_width": 2, "weight_bits": 8},
        {"preprocessing": "resize"},
    ],
    "table": [
        {"preprocessing": "raw", "weight_bits": 8},
        {"preprocessing": "pca", "scaling": "standard", "bits": 16},
    ],
}


def on_avr(folder, x):
    """The class indices and scores of raw rows, by the folder's model.h."""
    rows = ("{" + ", ".join(map(str, row.ravel().tolist())) + "}" for row in x)
    (folder / "main.c").write_text(MAIN.replace("ROWS", ",\n".join(rows).replace("nan", "NAN")))
    options = {"cwd": folder, "check": True, "timeout": 120}
    flags = (f"-mmcu={CHIP}", "-std=gnu99", "-Os", "-Wall", "-Wextra", "-Werror")
    subprocess.run(["avr-gcc", *flags, "main.c", "-o", "main.elf", "-lm"], **options)
    done = subprocess.run(["simavr", "-m", CHIP, "main.elf"], capture_output=True, **options)

    def said(kind):
        words = re.findall(rf"<{kind}(\w{{8}})>", (done.stdout + done.stderr).decode())
        return np.array([int(word, 16) for word in words], np.uint32)

    return said("c"), said("s").view(np.float32).reshape(len(x), -1)


def test_every_operation_gives_the_same_scores(tmp_path):
    used = set()
    for kind, chosen in CASES.items():
        (folder := tmp_path / kind).mkdir()
        record, samples = record_of(folder, write_data(folder, kind), *chosen)
        for number, given in enumerate(chosen):
            export(record, number, folder / "model")
            model, path = dctppdc.load(folder / "model"), folder / "model.h"
            path.write_text(header.text(model, path))
            x = raw_inputs.from_samples(model, samples.x)
            # With the rows that have the extremes, since they overflow first.
            flat = np.nan_to_num(x.reshape(len(x), -1))
            x = x[[*range(ROWS - 2), flat.max(1).argmax(), flat.min(1).argmin()]]
            (classes, scores), expected = on_avr(folder, x), compiled.run(path, x)
            assert expected[1].std(0).max() > 0.01, (kind, given)
            np.testing.assert_allclose(scores, expected[1], 1e-3, 1e-3, err_msg=f"{kind} {given}")
            assert classes.tolist() == expected[0].tolist()
            used |= {type(operation).__name__ for operation in model.deployed.operations}
    macros = re.findall(
        r"macro ([A-Z]\w+)", Path(header.__file__).with_name("operations.c.j2").read_text()
    )
    assert used == set(macros) - {"Tame"}  # which is folded into Encode
