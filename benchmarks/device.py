"""The C export on a Cortex-M0 and on this machine, beside ONNX Runtime and emlearn.

It needs Debian's gcc-arm-none-eabi and libnewlib-arm-none-eabi, and the extra `benchmarks`. The
Cortex-M0 is emulated by Unicorn, which counts instructions and shows how deep the stack went.
"""

import hashlib
import itertools
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

from benchmarks.common import Row, as_worker, scratch
from dctppdc import data
from dctppdc.config.settings import label, with_defaults
from dctppdc.core.trial import run_trial
from dctppdc.data.dataset import TEST
from dctppdc.model import manifest, onnx_file, raw_inputs
from dctppdc.model.c import compiled, header
from dctppdc.model.inference import Model
from dctppdc.program import storage
from dctppdc.program.layers import Dense
from dctppdc.program.running import run

_DCT = {"preprocessing": "dct", "weight_bits": 4}
MODELS = {
    "mnist": [
        _DCT | {"truncation": 6, "hidden_width": 12},
        _DCT | {"truncation": 8, "hidden_width": 32, "hidden_layers": 2},
        _DCT | {"truncation": 10, "hidden_width": 100, "hidden_layers": 2},
        _DCT | {"truncation": 10, "hidden_width": 48, "model": "cnn", "weight_bits": 8},
        {"preprocessing": "raw", "hidden_width": 32},
    ],
    "breast-cancer": [{"preprocessing": "raw", "hidden_width": 16, "weight_bits": 8}],
}
_EPOCHS = {"mnist": 3, "breast-cancer": 50}  # longer training changes no size and no time
_TIMED_ROWS, _EMULATED_ROWS, _REPEATS = 100, 10, 20
_RETURN, _FLASH, _RAM, _REGION = 0x1000, 0x8000, 0x2000_0000, 1 << 20
_PAINT = 0xA5
_ARM = (
    "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Os -std=c99 -ffunction-sections -fdata-sections "
    f"--specs=nano.specs -nostartfiles -Wl,--gc-sections,-e,classify,-Ttext={_FLASH:x}"
).split()
_OURS = """
#include "model.h"
typedef model_input_t input_t;
int classify(const input_t *x) { return model_predict(x); }
"""
_TIMER = """
#include <stdio.h>
#include <time.h>
int main(void)
{
    static input_t x[ROWS][INPUTS];
    volatile int sink;
    clock_t least = 0;
    if (!fread(x, sizeof x, 1, stdin)) return 1;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        clock_t spent = clock();
        for (int i = 0; i < 10 * ROWS; i++) sink = classify(x[i % ROWS]);
        spent = clock() - spent;
        if (!repeat || spent < least) least = spent;
    }
    return printf("%f", 1e6 * least / CLOCKS_PER_SEC / (10 * ROWS)) < 0;
}
"""


def _trained(loaded: data.Loaded, given: dict, folder: Path) -> Model:
    settings = with_defaults(given, loaded.samples.profile)
    result = run_trial(settings, loaded.samples.dataset(), 0)
    stored = storage.dump(result.program)
    (folder / manifest.WEIGHTS).write_bytes(stored)
    about = manifest.Manifest(
        format=manifest.FORMAT,
        digest=hashlib.sha256(stored).hexdigest(),
        sweep="device",
        trial=0,
        seed=0,
        settings=settings,
        metrics=result.metrics,
        schema=loaded.info.schema_,
    )
    (folder / manifest.MANIFEST).write_text(about.model_dump_json())
    return Model(folder)


def _here(source: str, x: np.ndarray, folder: Path) -> str:
    x = x[:_TIMED_ROWS]
    sizes = (f"-DROWS={len(x)}", f"-DINPUTS={x[0].size}", f"-DREPEATS={_REPEATS}")
    (folder / "timer.c").write_text(source + _TIMER)
    subprocess.run(["gcc", "-O2", "-I.", *sizes, "timer.c", "-lm"], cwd=folder, check=True)
    return f"{float(subprocess.check_output(folder / 'a.out', input=x.tobytes())):.1f} µs"


def _on_m0(source: str, x: np.ndarray, expected: np.ndarray, folder: Path) -> Row:
    import unicorn
    from unicorn import arm_const as arm

    def tool(*words: str) -> str:
        return subprocess.check_output(words, cwd=folder, text=True)

    (folder / "device.c").write_text(source)
    tool(*_ARM, "-I.", "device.c", "-o", "device.elf", "-lm")
    tool("arm-none-eabi-objcopy", "-O", "binary", "device.elf", "device.bin")
    code, variables, zeroed = map(int, tool("arm-none-eabi-size", "device.elf").split()[6:9])
    symbols = map(str.split, tool("arm-none-eabi-nm", "device.elf").splitlines())
    entry = next(int(words[0], 16) for words in symbols if words[-1] == "classify")

    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    chip.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M0)
    chip.mem_map(0, _REGION)
    chip.mem_map(_RAM, 2 * _REGION)
    chip.mem_write(_FLASH, (folder / "device.bin").read_bytes())
    chip.mem_write(_RAM, bytes([_PAINT]) * _REGION)
    counter = itertools.count()
    for number, row in enumerate(x[:_EMULATED_ROWS]):
        if number == _EMULATED_ROWS - 1:  # counting is slow
            chip.hook_add(unicorn.UC_HOOK_CODE, lambda *_: next(counter))
            chip.ctl_flush_tb()
        chip.mem_write(_RAM + _REGION, row.tobytes())
        chip.reg_write(arm.UC_ARM_REG_R0, _RAM + _REGION)
        chip.reg_write(arm.UC_ARM_REG_SP, _RAM + _REGION)
        chip.reg_write(arm.UC_ARM_REG_LR, _RETURN | 1)
        chip.emu_start(entry | 1, _RETURN)
        assert chip.reg_read(arm.UC_ARM_REG_R0) == expected[number]
    stack = len(chip.mem_read(_RAM, _REGION).lstrip(bytes([_PAINT])))
    return {
        "M0 flash": f"{code + variables:,} B",
        "M0 RAM": f"{stack + variables + zeroed:,} B",
        "M0 instructions": f"{next(counter):,}",
    }


def _ours(model: Model, x: np.ndarray, expected: np.ndarray, folder: Path) -> Row:
    (path := folder / "model.h").write_text(header.text(model, path))
    found = compiled.run(path, x, flags=["-O2"])[0]
    return {
        "constants": f"{model.manifest.metrics['model_bytes']:,.0f} B",
        "stated RAM": f"{header.ram(model.deployed):,} B",
        **_on_m0(_OURS, x, found, folder),
        "here": _here(_OURS, x, folder),
        "agrees": f"{(found == expected).mean():.2%}",
    }


def _onnx_runtime(model: Model, x: np.ndarray, expected: np.ndarray, folder: Path) -> Row:
    """A row at a time, from Python, on one thread."""
    onnx_file.write(model, path := folder / "model.onnx")
    found = onnx_file.run(path, x).argmax(1)
    import onnxruntime  # after `run`, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds, spent = [{"x": row[None]} for row in x[:_TIMED_ROWS]], []
    for _ in range(_REPEATS):
        start = time.thread_time()
        for feed in feeds:
            session.run(None, feed)
        spent.append(time.thread_time() - start)
    return {
        "constants": f"{path.stat().st_size:,} B",
        "here": f"{1e6 * min(spent) / len(feeds):.1f} µs",
        "agrees": f"{(found == expected).mean():.2%}",
    }


def _emlearn(model: Model, x: np.ndarray, expected: np.ndarray, folder: Path) -> Row:
    """The same MLP. emlearn has no DCT and no scaling, so it is given their results for free."""
    import emlearn

    first = next(i for i, each in enumerate(model.program.head) if isinstance(each, Dense))
    rows = raw_inputs.encoded(model, x[:_TIMED_ROWS])
    codes = run(model.program.encoder + model.program.head[:first], rows)
    layers = [each for each in model.program.head if isinstance(each, Dense)]
    matrices, biases = [layer.weight for layer in layers], [layer.bias for layer in layers]
    activations = ["relu"] * (len(layers) - 1) + ["identity"]
    source = f"""
        {emlearn.net.c_generate_net_loadable(activations, matrices, biases, "net")}
        typedef float input_t;
        int classify(const input_t *x) {{ return net_predict(x, {codes.shape[1]}); }}
    """
    shutil.copytree(emlearn.includedir, folder, dirs_exist_ok=True)
    return {
        "constants": f"{sum(array.nbytes for array in matrices + biases):,} B",
        **_on_m0(source, codes, expected, folder),
        "here": _here(source, codes, folder),
    }


def _race() -> list[Row]:
    rows = []
    for source, chosen in MODELS.items():
        options = data.DataSpec(source=source, test_share=None if source == "mnist" else 0.2)
        loaded = data.load(options, Path(), 0, folds=1)
        for given in chosen:
            with scratch() as folder:
                model = _trained(loaded, given | {"epochs": _EPOCHS[source]}, folder)
                x = raw_inputs.from_samples(model, loaded.samples.x[loaded.samples.rows(TEST)])
                expected = model.outputs(raw_inputs.encoded(model, x)).argmax(1)
                runners = {"our C": _ours, "ONNX Runtime": _onnx_runtime}
                if model.settings["model"] == "mlp":
                    runners["emlearn"] = _emlearn
                for name, runner in runners.items():
                    found = runner(model, x, expected, folder)
                    rows.append({"model": f"{source}, {label(model.settings)}", "by": name} | found)
    return rows


def measure() -> list[Row]:
    return as_worker(_race)
