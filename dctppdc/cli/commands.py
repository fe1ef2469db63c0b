"""The commands. Each imports what it needs when it runs, so `--help` is immediate."""

import argparse
import io
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dctppdc import __version__
from dctppdc.errors import InputError, SweepError


def sweep(args: Namespace) -> None:
    """Run a sweep, or carry on with it."""
    from dctppdc.cli.terminal import Terminal
    from dctppdc.config import spec

    request = spec.read(args.spec, args.set)
    with Terminal() as terminal:
        if args.check:
            from dctppdc.results import record
            from dctppdc.sweep import plan, resume

            made = plan.plan(request, terminal.progress)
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
    import shlex

    from dctppdc.cli.starter import starter_spec
    from dctppdc.cli.terminal import Terminal
    from dctppdc.files import replacing

    if args.out.exists():
        raise InputError(f"{args.out} exists already; name another file with -o, or remove it.")
    with Terminal() as terminal:
        text, info = starter_spec(args.data, args.out, args.label, terminal.progress)
        with replacing(args.out) as partial:
            partial.write_text(text, encoding="utf-8")
        terminal.show_data(info)
        terminal.say(f"Wrote {args.out}. Next: dctppdc sweep {shlex.quote(str(args.out))}")


def report(args: Namespace) -> None:
    """Redraw one sweep's results and fill in MLflow, or compare several sweeps."""
    from dctppdc.cli.terminal import Terminal
    from dctppdc.report import outputs
    from dctppdc.results.record import Record
    from dctppdc.sweep import launch, resume
    from dctppdc.tracking.tracker import Tracker

    records = [Record.open(folder) for folder in args.results]
    with Terminal() as terminal:
        if len(records) > 1 or args.out:
            out = args.out or Path("comparison.html")
            outputs.compare(records, out)
            terminal.say(f"Wrote {out}")
            return
        with resume.locked(records[0].folder):
            tracker = Tracker(records[0].folder)
            try:
                launch.publish(records[0])
            finally:
                tracked = tracker.finish()
        terminal.ended(records[0], tracked, interrupted=False)


def export(args: Namespace) -> None:
    """Write a trial's compressor and classifier as a model folder."""
    from dctppdc.config.settings import label
    from dctppdc.model.export import export
    from dctppdc.results.record import Record

    trial = export(Record.open(args.results), args.trial, args.out)
    print(f"Wrote trial {trial.trial} ({label(trial.settings)}) to {args.out}")


def predict(args: Namespace) -> None:
    """Classify a data set: one CSV row per input row."""
    _stream("predict", args)


def compress(args: Namespace) -> None:
    """Write a data set's codes to a parquet file."""
    _stream("compress", args)


def decompress(args: Namespace) -> None:
    """Rebuild a data set from its codes."""
    _stream("decompress", args)


def _stream(action: str, args: Namespace) -> None:
    from dctppdc.model import inference, streams

    if args.out.resolve() == args.source.resolve():
        raise InputError(f"{args.out} is the input, and would be lost; name another with -o.")
    rows = getattr(streams, action)(inference.load(args.model), args.source, args.out)
    print(f"Wrote {rows:,} rows to {args.out} ({args.out.stat().st_size:,} bytes)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dctppdc",
        description="How far can you shrink your inputs and your model before accuracy suffers?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], None], out: str = "") -> Callable[..., Any]:
        sub = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        if out:
            sub.add_argument("-o", "--out", type=Path, required=True, metavar=out)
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
    add("--label", metavar="COLUMN", help="a table's class column")
    add = command(report)
    add("results", nargs="+", metavar="RESULTS", help="folders such as results/mnist_dct")
    add("-o", "--out", type=Path, metavar="HTML", help="the comparison (default: comparison.html)")
    add = command(export, "MODEL")
    add("results", metavar="RESULTS", help="a folder such as results/mnist_dct")
    add("--trial", type=int, metavar="N", help="default: the recommended one")
    for run, source, out in (
        (predict, "DATA", "OUT.csv"),
        (compress, "DATA", "CODES"),
        (decompress, "CODES", "OUT"),
    ):
        add = command(run, out)
        add("model", metavar="MODEL", help="a folder such as results/mnist_dct/model")
        add("source", metavar=source, type=Path)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
    try:
        args.run(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except (InputError, SweepError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
