"""`export --format`, as a user meets it. tests/model/test_deployed.py covers every model."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from exporting import STRICT, record_of, table, write_data

import dctppdc
from dctppdc.model import onnx_file
from dctppdc.model.c import compiled
from dctppdc.program.layers import Relu

NAMES = ['*/ #error "a"', "what??/", "naïve 数 \u202e%s", "end\\", "/* two\nlines"]
NETS = """
import torch
from torch import nn


class Gated(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.lower, self.output = nn.Linear(features, features), nn.Linear(features, classes)

    def forward(self, x):
        return self.output(x * self.lower(x).sigmoid())


class Counting(Gated):
    def forward(self, x):
        return super().forward(x.reshape(len(x), -1))


class Branching(Gated):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


def make(shape, classes, settings):
    return globals()[settings["model"].partition(":")[2].title()](shape[0], classes)


gated = counting = branching = make


class Last(nn.Module):
    def forward(self, outputs):
        return outputs[0][:, -1]


def recurrent(shape, classes, settings):
    return nn.Sequential(nn.Unflatten(1, (-1, 1)), nn.GRU(1, classes, batch_first=True), Last())
"""


def agreed(printed):
    right, rows = re.search(r"agrees with `predict` on ([\d,]+) of ([\d,]+)", printed.out).groups()
    return right == rows


@pytest.mark.parametrize(("sweep", "trial"), [("grey", 5), ("colour", 1), ("table", 7)])
def test_a_stored_sweep_becomes_a_header_that_checks_itself(command, sweep, trial):
    """The last has a model of the user's, which is a sequence of plain layers."""
    printed = command(f"export results/{sweep} --trial {trial} --format c -o model.h")
    assert agreed(printed) and "the sweep's data" in printed.out and not printed.err


def test_a_users_names_stay_text(command, work):
    frame = table().assign(
        kind=np.resize(NAMES, 1200), label=lambda f: f.label.map(NAMES.__getitem__)
    )
    frame.rename(columns=dict(zip("abcde", NAMES, strict=True))).to_csv("odd.csv", index=False)
    shutil.rmtree("results")
    record_of(work, {"source": "odd.csv"}, {"preprocessing": "raw"})
    for out in ("3 naïve--nets??.h", "two.h"):
        assert agreed(command("export results --format c -o", out))
    Path("3 naïve--nets??.h").rename("one.h")
    Path("main.c").write_text("""
        #include <stdio.h>
        #include "one.h"
        #include "one.h"
        #include "two.h"
        int main(void) {
            static const char *const names[] = MODEL_3_NA_VE_NETS_CLASS_NAMES;
            static const two_input_t x[TWO_INPUTS] = {0};
            for (int i = 0; i < TWO_CLASSES; i++) printf("%s|", names[i]);
            return model_3_na_ve_nets_predict(x) != two_predict(x);
        }
    """)
    for compiler in (["gcc"], ["g++", "-x", "c++"]):
        flags = STRICT if compiler == ["gcc"] else STRICT[1:]
        subprocess.run([*compiler, *flags, "-trigraphs", "main.c", "-lm"], check=True)
        assert subprocess.check_output("./a.out").decode().split("|")[:-1] == sorted(NAMES[:3])


def test_a_table_documents_and_takes_only_the_columns_that_it_needs(command, work):
    shutil.rmtree("results")
    record_of(work, write_data(work, "table"), {"preprocessing": "select", "code_width": 3})
    for format, out in (("c", "model.h"), ("onnx", "model.onnx"), ("folder", "model")):
        command(f"export results --format {format} -o {out}")
    stored = onnx.load("model.onnx")
    about = {entry.key: json.loads(entry.value) for entry in stored.metadata_props}
    names, text = [column["name"] for column in about["columns"]], Path("model.h").read_text()
    assert re.findall(r'x\[\d\]  "(\w+)"', text) == names and "colour" in names
    assert "#define MODEL_INPUTS 3\n" in text and about["classes"] == [0, 1, 2]
    assert str(work).encode() not in Path("model.onnx").read_bytes()

    # The rows are made from the file's own description.
    frame, cells = pd.read_csv("table.csv")[names], []
    frame.loc[::7, "colour"] = "mauve"
    for column in about["columns"]:
        codes = {name: i for i, name in enumerate(column["categories"])}
        assert all(f'{i} = "{name}"' in text for name, i in codes.items())
        assert codes or f"empty counts as {np.float32(column['fill'])!s}" in text
        values = frame[column["name"]]
        cells.append(values.map(codes | {"mauve": -1}) if codes else values)
    x = np.stack(cells, 1).astype(np.float32)
    expected = dctppdc.load("model").predict(frame)
    assert (compiled.run(Path("model.h"), x)[0] == expected).all()
    assert (onnx_file.run(Path("model.onnx"), x).argmax(1) == expected).all()


def test_a_model_with_no_c_has_true_costs_and_refusals_give_reasons(command, work, monkeypatch):
    shutil.rmtree("results")
    Path("gates.py").write_text(NETS)
    monkeypatch.syspath_prepend(work)
    chosen = [
        {"preprocessing": "pca", "model": f"gates:{name}", "weight_bits": 4, "truncation": 4}
        for name in ("gated", "counting", "branching", "recurrent")
    ]
    linear = chosen[0] | {"model": "mlp", "hidden_layers": 0}
    record, _ = record_of(work, write_data(work, "table"), *chosen, linear)
    gated, plain = record.trials[0].metrics, record.trials[-1].metrics
    assert gated["multiply_adds"] - plain["multiply_adds"] == 4 * 4
    assert gated["model_bytes"] - plain["model_bytes"] == pytest.approx(8 + 16 + 4, abs=4)

    assert agreed(command("export results --trial 0 --format onnx -o model.onnx"))
    refusals = [("c", "Gated"), ("onnx", "len(x)"), ("onnx", "fails"), ("c", "GRU")]
    for trial, (format, reason) in enumerate(refusals):
        message = command(f"export results --trial {trial} --format {format} -o no", status=2).err
        assert reason in message and message.count("\n") == 1 and not Path("no").exists()


def test_without_data_or_a_compiler_it_says_what_was_checked(command, monkeypatch):
    Path("patients.csv").unlink()
    printed = command("export results/table --trial 3 --format c -o model.h")
    assert agreed(printed) and "made-up rows" in printed.out
    assert "needs the sweep's data" in printed.err
    monkeypatch.setenv("PATH", "")
    printed = command("export results/grey --format c -o model.h")
    assert "agrees" not in printed.out and "model.h is not checked" in printed.err


def test_a_file_that_fails_its_check_is_not_written(command, monkeypatch):
    monkeypatch.setattr(Relu, "run", lambda self, x, xp: -x)
    message = command("export results/grey --trial 0 --format c -o model.h", status=1).err
    assert "agrees with `predict` on only" in message and not Path("model.h").exists()


def test_an_edited_header_and_a_foreign_onnx_file_are_kept(command):
    command("export results/wine --format c -o model.h")
    edited = Path("model.h").read_text().replace("#include <math.h>", "#include <mine.h>")
    Path("model.h").write_text(edited)
    onnx.save(onnx.ModelProto(producer_name="other"), "model.onnx")
    for format, out in (("c", "model.h"), ("onnx", "model.onnx")):
        assert "exists" in command(f"export results/wine --format {format} -o {out}", status=2).err
    assert Path("model.h").read_text() == edited
    assert "--format c" in command("export results/wine -o new.h", status=2).err


def test_onnx_names_the_extra_that_it_needs(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert (
        "pip install onnx" in command("export results/wine --format onnx -o a.onnx", status=2).err
    )


def test_trials_that_lack_the_costs_cannot_be_resumed_for_them(command):
    line = "sweep grey.yaml --check --set"
    assert "did not measure model_bytes" in command(line, "require.model_bytes=900", status=2).err
    assert "did not measure inputs" in command(line, "objectives=[accuracy,inputs]", status=2).err
