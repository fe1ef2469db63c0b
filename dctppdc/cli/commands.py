"""The commands. Each imports what it needs when it runs, so `--help` is immediate."""

import argparse
import atexit
import functools
import gc
import io
import os
import shlex
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dctppdc import __version__
from dctppdc.errors import InputError, SweepError
from dctppdc.files import is_stdout

if TYPE_CHECKING:
    from dctppdc.cli.guard import Output
    from dctppdc.model.inference import Model
    from dctppdc.results.record import Record

_SIGNALLED = 128  # a shell reports a death by signal as this plus the signal's number
_GC_THRESHOLD = 100_000  # new objects between two garbage collections


def sweep(args: Namespace) -> None:
    """Run a sweep, or carry on with it."""
    from dctppdc.cli.terminal import Terminal
    from dctppdc.config import spec

    request = spec.read(args.spec, args.set)
    with Terminal() as terminal:
        if args.check:
            from dctppdc.results import record
            from dctppdc.sweep import plan, resume
            from dctppdc.tune import engine

            if not engine.cluster_address(args.address):
                engine.check_local_cores(request.spec.cpus_per_trial)
            made = plan.plan(request, terminal.progress, args.fresh)
            past = None if args.fresh else record.Record(made.folder)
            if past:
                resume.check(made, past)
            terminal.show_plan(made, len(past.trials) if past else 0)
        else:
            from dctppdc.sweep.launch import launch

            launch(request, args.fresh, args.address, terminal)


def submit(args: Namespace) -> None:
    """Run a sweep on a cluster that `ray up` started, and bring its results home."""
    from dctppdc.cli.terminal import Terminal
    from dctppdc.cluster import submit
    from dctppdc.config import spec

    if args.stop and args.fresh:
        raise InputError("--stop ends a sweep and --fresh starts one; give one of them.")
    request = spec.read(args.spec, args.set)
    with Terminal() as terminal:
        if args.stop:
            submit.stop(args.cluster, request, terminal)
            terminal.say("The sweep no longer runs on the cluster.")
        else:
            terminal.say("Ctrl-C leaves the sweep running on the cluster; --stop ends it.", "dim")
            submit.submit(args.cluster, request, args.fresh, terminal)


def init(args: Namespace) -> None:
    """Write a commented spec whose ranges fit the data."""
    from dctppdc.cli import guard
    from dctppdc.cli.starter import starter_spec
    from dctppdc.cli.terminal import Terminal

    kind = guard.Output("init", (".yaml", ".yml"), args.force)
    inputs = [Path(args.data)] if os.path.isfile(args.data) else []  # noqa: PTH113 - any text
    place = Path(args.out.name) if guard.is_stream(args.out) else args.out
    with Terminal() as terminal:
        with guard.file(args.out, kind, inputs) as staged:
            text, info = starter_spec(
                args.data, place, args.label, terminal.progress, args.set, args.goal
            )
            staged.write_text(text, encoding="utf-8")
        terminal.show_data(info)
        terminal.say(f"Wrote {args.out}. Next: dctppdc sweep {shlex.quote(str(args.out))}")


def report(args: Namespace) -> None:
    """Redraw one sweep's results and fill in MLflow, or compare several sweeps."""
    from dctppdc.cli.terminal import Terminal
    from dctppdc.results.record import Record
    from dctppdc.sweep import launch, resume
    from dctppdc.tracking.tracker import Tracker

    records = [Record.open(folder) for folder in args.results]
    if len(records) > 1 or args.out:
        _draw(records, args.out or Path("comparison.html"), args.force)
        return
    with Terminal() as terminal:
        with resume.locked(folder := records[0].folder):
            record = Record.open(folder)  # a launch may have ended since it was read
            tracker = Tracker(folder)
            try:
                launch.publish(record)
            finally:
                tracked = tracker.finish()
        terminal.ended(record, tracked, interrupted=False)


def _draw(records: "Sequence[Record]", out: Path, force: bool) -> None:
    from dctppdc.cli import guard
    from dctppdc.report import outputs

    def write(path: Path, command: str, force: bool) -> None:
        with guard.file(path, guard.Output(command, outputs.SUFFIXES, force)) as staged:
            said = outputs.draw(records, staged)
        print(*said if path is out else (), f"Wrote {path}", sep="\n")

    # A picture that was asked for by name has another receipt than one that came with a page.
    if out.suffix.lower() == ".png":
        return write(out, "report -o NAME.png", force)
    write(out, "report", force)
    if not guard.is_stream(out):
        picture = out.with_suffix(".png")
        with suppress(InputError):
            if not (picture.is_symlink() or guard.is_stream(picture)):
                return write(picture, "report", force=False)  # the user has not named it
        print(f"Left {picture} as it is. To get this page's picture there, remove it.")


def export(args: Namespace) -> None:
    """Write a trial's compressor and classifier as a model folder, a C header or an ONNX file."""
    from dctppdc.cli import guard
    from dctppdc.config.settings import label
    from dctppdc.model.export import export
    from dctppdc.results.record import Record

    if args.format == "folder":
        with guard.model_folder(args.out, args.force):
            trial, notes = export(Record.open(args.results), args.trial, args.out), list[str]()
    else:
        from dctppdc.model.deploy import FORMATS, deploy

        chosen = FORMATS[args.format]
        kind = guard.Output(f"export --format {args.format}", (chosen.suffix,), args.force)
        named = Path(f"model{chosen.suffix}") if guard.is_stream(args.out) else args.out
        with guard.file(args.out, kind) as staged:
            trial, notes = deploy(Record.open(args.results), args.trial, args.format, staged, named)
    print(f"Wrote trial {trial.trial} ({label(trial.settings)}) to {args.out}", *notes, sep="\n")


def predict(args: Namespace) -> None:
    """Classify a data set: one row of CSV, TSV or parquet per input row."""
    from dctppdc.cli import guard
    from dctppdc.model import inference, predictions

    model = inference.load(args.model)
    kind = guard.Output("predict", predictions.SUFFIXES, args.force)
    write = functools.partial(predictions.write, probabilities=args.probabilities, copy=args.copy)
    _write_rows(args, model, kind, write)


def compress(args: Namespace) -> None:
    """Write a data set's codes to a parquet file."""
    from dctppdc.cli import guard
    from dctppdc.model import codes, inference

    kind = guard.Output("compress", codes.SUFFIXES, args.force)
    _write_rows(args, inference.load(args.model), kind, codes.compress)


def decompress(args: Namespace) -> None:
    """Rebuild a data set from its codes."""
    from dctppdc.cli import guard
    from dctppdc.data.writing import decoded_suffixes
    from dctppdc.model import codes, inference

    model = inference.load(args.model)
    kind = guard.Output("decompress", decoded_suffixes(model.schema), args.force)
    _write_rows(args, model, kind, codes.decompress)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ImportError(name)


def _write_rows(args: Namespace, model: "Model", kind: "Output", write: Callable[..., int]) -> None:
    import pyarrow

    from dctppdc.cli import guard

    # Arrow's first array would import pandas, for a third of a second, to see that it is no Series.
    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([])
    sys.meta_path.remove(finder)
    # A table in a folder of images is not read, so it may be an earlier output.
    inputs = [] if args.source.is_dir() and not model.schema.columns else [args.source]
    with guard.file(args.out, kind, inputs) as staged:
        rows, size = write(model, args.source, staged), staged.stat().st_size
    print(f"Wrote {rows:,} rows to {args.out} ({size:,} bytes)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dctppdc",
        description="How far can you shrink your inputs and your model before accuracy suffers?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[[Namespace], None], out: str = "", required: bool = True, help: str = ""
    ) -> Callable[..., Any]:
        sub = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        if out:
            sub.add_argument("-o", "--out", type=Path, required=required, metavar=out, help=help)
            sub.add_argument(
                "--force",
                action="store_true",
                help=f"replace {out} even if it is not this command's untouched output",
            )
        return sub.add_argument

    def sweep_options(add: Callable[..., Any]) -> None:
        add("spec", metavar="SPEC", help="a YAML file")
        add(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="override a key of the spec, such as trials=200 or space.epochs=3",
        )
        add("--fresh", action="store_true", help="move earlier results aside and start anew")

    sweep_options(add := command(sweep))
    add("--check", action="store_true", help="validate spec and data, print the plan and stop")
    add("--address", help="run on this Ray cluster (default: $RAY_ADDRESS, else a private Ray)")
    add = command(submit)
    add("cluster", metavar="CLUSTER", type=Path, help="the file that `ray up` was given")
    sweep_options(add)
    add("--stop", action="store_true", help="end the sweep there, and fetch what it has")
    add = command(init, "SPEC")
    add("data", metavar="DATA", help="a file, a folder or a built-in name")
    add("--label", metavar="COLUMN", help="a table's class column, by name or position")
    add(
        "--goal",
        choices=("time", "bytes", "model", "inputs"),
        help="what to save: training time, bytes per sample, the model's size, or inputs to "
        "measure (default: goes by the data)",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="data.KEY=VALUE",
        help="a data option, such as data.header=false or data.group=patient",
    )
    add = command(
        report,
        "OUT",
        required=False,
        help="the comparison, .html or .png (default: comparison.html)",
    )
    add("results", nargs="+", metavar="RESULTS", help="folders such as results/mnist_dct")
    add = command(export, "OUT")
    add("results", metavar="RESULTS", help="a folder such as results/mnist_dct")
    add("--trial", type=int, metavar="N", help="default: the recommended one")
    add("--format", choices=("folder", "onnx", "c"), default="folder", help="default: folder")
    for run, source, out in (
        (predict, "DATA", "OUT"),
        (compress, "DATA", "CODES"),
        (decompress, "CODES", "OUT"),
    ):
        add = command(run, out)
        add("model", metavar="MODEL", help="a folder such as results/mnist_dct/model")
        add("source", metavar=source, type=Path)
        if run is predict:
            add("--probabilities", action="store_true", help="add a column for each class")
            add(
                "--copy",
                action="append",
                default=[],
                metavar="COLUMN",
                help="copy this column of DATA, such as an id; may be repeated",
            )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    # Collecting during large imports such as torch's, and again at exit, would slow each command.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
    try:
        with redirect_stdout(sys.stderr if is_stdout(getattr(args, "out", None)) else sys.stdout):
            args.run(args)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        return _SIGNALLED + signal.SIGPIPE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _SIGNALLED + signal.SIGINT
    except (InputError, SweepError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
