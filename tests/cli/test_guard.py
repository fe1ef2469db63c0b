"""No command loses a file that it did not write, and each replaces its own untouched output."""

import csv
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import dctppdc
from dctppdc import files
from dctppdc.model import codes
from dctppdc.results.record import Record
from dctppdc.sweep.launch import publish

PREDICT = "predict models/table-2 patients.csv -o"
COMPRESS = "compress models/table-2 patients.csv -o"
DECOMPRESS = "decompress models/table-2 outputs/table-2.parquet -o"
DECOMPRESS_IMAGES = "decompress models/grey-5 outputs/grey-5.parquet -o"
REPORT = "report results/grey results/colour -o"
EXPORT = "export results/table --trial 2 -o"
HEADER = "export results/table --trial 2 --format c -o"
INIT = "init patients.csv -o"
WRITERS = {PREDICT: ".csv", COMPRESS: ".parquet", DECOMPRESS: ".csv", REPORT: ".html"}


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(command, line, out):
    before = everything()
    message = command(line, out, status=2).err
    assert everything() == before
    return message


@pytest.mark.parametrize("line", [*WRITERS, EXPORT, HEADER, HEADER.replace(" c ", " onnx "), INIT])
def test_no_command_replaces_what_is_the_users(command, line):
    shutil.copy("patients.csv", "train.csv")
    pq.write_table(pq.read_table("outputs/table-2.parquet").replace_schema_metadata(), "a.parquet")
    Path("index.html").write_text("<!doctype html><title>Mine</title>")
    Path("notes").write_bytes(b"\0\xff prediction")
    Image.new("RGB", (1680, 784), "white").save("photo.png")
    Path("link.csv").symlink_to("train.csv")
    os.link("train.csv", "hard.csv")
    theirs = (
        "train.csv a.parquet index.html notes photo.png link.csv hard.csv digits.npz table.yaml"
    )
    for out in [*theirs.split(), "results/table/record.jsonl", "results/table", "swatches", "."]:
        assert out in refused(command, line, out)


@pytest.mark.parametrize(
    ("line", "out"),
    [
        *((PREDICT, out) for out in ("p.csv", "p.tsv", "p.parquet", "p", "new/folder/P.CSV")),
        ("predict models/table-2 patients.csv --probabilities -o", "p.csv"),
        ("predict models/colour-0 swatches -o", "swatches/p.csv"),
        *((COMPRESS, out) for out in ("c.parquet", "codes")),
        *((DECOMPRESS, out) for out in ("d.csv", "d.parquet")),
        *((DECOMPRESS_IMAGES, out) for out in ("d.npy", "d.npz", "d.parquet")),
        *((REPORT, out) for out in ("r.html", "r.png")),
        ("export results/table --trial 11 -o", "m"),
        (HEADER, "m.h"),
        (INIT, "s.yaml"),
    ],
)
def test_an_output_is_replaced_by_its_receipt_or_by_force(command, tmp_path, line, out):
    command(line, out)
    first = everything()
    assert "as it is" not in command(line, out).out
    assert everything() == first
    shutil.rmtree(tmp_path / "cache")
    assert "--force" in refused(command, line, out)
    command(line, out, "--force")
    command(line, out)
    assert everything() == first


@pytest.mark.parametrize(
    ("line", "out", "edited"),
    [
        *((line, f"a{suffix}", f"a{suffix}") for line, suffix in WRITERS.items()),
        (HEADER, "a.h", "a.h"),
        (HEADER.replace(" c ", " onnx "), "a.onnx", "a.onnx"),
        (INIT, "a.yaml", "a.yaml"),
        (EXPORT, "a", "a/model.json"),
        ("export results/table --trial 11 -o", "a", "a/code/nets.py"),
    ],
)
def test_an_edited_output_is_kept_unless_it_is_forced(command, line, out, edited):
    command(line, out)
    written = Path(edited).read_bytes()
    Path(edited).write_bytes(written + b"\n")
    assert "--force" in refused(command, line, out)
    command(line, out, "--force")
    assert Path(edited).read_bytes() == written


def test_what_only_looks_like_an_output_is_kept(command):
    Path("theirs.csv").write_text("file,prediction\na.png,cat\n")
    assert "exists already" in refused(command, PREDICT, "theirs.csv")
    assert "exists already" in refused(command, COMPRESS, "outputs/table-2.parquet")
    command(PREDICT, "p.csv")
    assert "exists already" in refused(command, DECOMPRESS, "p.csv")
    for name in ("grey", "table"):
        publish(Record.open(f"results/{name}"))
        assert "exists already" in refused(command, EXPORT, f"results/{name}/model")
    assert "exists already" in refused(command, REPORT, "results/grey/tradeoff.png")


def test_the_receipts_of_the_last_release_hold(command, tmp_path):
    out = Path("outputs/wine.csv").resolve()
    receipt = tmp_path / "cache/written" / hashlib.sha256(os.fsencode(out)).hexdigest()
    receipt.parent.mkdir(parents=True)
    receipt.write_text(f"predict {out.stat().st_ino} {out.stat().st_size} {out.stat().st_mtime_ns}")
    command(PREDICT, out)
    assert len(out.read_text().splitlines()) == len(Path("patients.csv").read_text().splitlines())


def test_force_spares_the_input_and_all_that_is_not_named(command):
    shutil.copy("patients.csv", "rows")
    for line in ("predict models/table-2 rows --force -o", "init rows --force -o"):
        assert "input" in refused(command, line, "rows")
    assert "is a folder" in refused(command, PREDICT.replace("-o", "--force -o"), "swatches")
    forced = EXPORT.replace("-o", "--force -o")
    assert "is a file" in refused(command, forced, "rows")

    Path("project/code").mkdir(parents=True)
    Path("project/code/mine.py").write_text("mine = 1")
    assert "would be lost" in refused(command, forced, "project")
    Path("models/table-11/notes.txt").write_text("mine")
    command(forced, "models/table-11")
    held = sorted(path.name for path in Path("models/table-11").iterdir())
    assert held == ["model.json", "notes.txt", "weights.safetensors"]
    assert dctppdc.load("models/table-11").manifest.trial == 2


def test_decompress_replaces_its_output_but_no_data_that_looks_like_it(command, monkeypatch):
    command(DECOMPRESS, "rebuilt.csv")
    command("decompress models/table-11 outputs/table-11.parquet -o rebuilt.csv")
    command(DECOMPRESS, "rebuilt.csv")
    lines = Path("rebuilt.csv").read_bytes().splitlines(keepends=True)
    Path("rebuilt.csv").write_bytes(b"".join([*lines, lines[1]]))
    assert "exists already" in refused(command, DECOMPRESS, "rebuilt.csv")
    np.save("x.npy", np.load("digits.npz")["x"].astype("<f4"))
    monkeypatch.setattr(codes, "decompress", lambda *_: pytest.exit("the work was begun"))
    assert "exists already" in refused(command, DECOMPRESS_IMAGES, "x.npy")


def test_predictions_that_the_user_added_to_are_kept(command):
    command(PREDICT, "p.csv")
    Path("p.csv").write_text(Path("p.csv").read_text().replace("\n", ",checked\n"))
    assert "exists already" in refused(command, PREDICT, "p.csv")


def test_an_input_is_never_the_output(command):
    Path("batch").mkdir()
    shutil.copy("patients.csv", "batch/jan.csv")
    os.link("batch/jan.csv", "same.csv")
    assert "input" in refused(command, "predict models/table-2 batch -o", "batch/jan.csv")
    assert "input" in refused(command, "predict models/table-2 same.csv -o", "batch/jan.csv")


@pytest.mark.parametrize("line", [*WRITERS, EXPORT, INIT])
def test_a_bad_path_is_refused_before_the_input_is_read(command, line):
    Path("patients.csv").write_bytes(b"")
    Path("outputs/table-2.parquet").write_bytes(b"")
    Path("loop").symlink_to("loop")
    for out in ("table.yaml/out", "loop", "n" * 300):
        assert "cannot be written" in refused(command, line, out)
    assert ".onnx" in refused(command, line, "out.onnx")


def test_the_extension_picks_the_format(command):
    for out in ("p.csv", "p.tsv", "p.parquet"):
        command(PREDICT, out, "--probabilities")
    rows = list(csv.reader(Path("p.csv").read_text().splitlines()))
    assert [line.split("\t") for line in Path("p.tsv").read_text().splitlines()] == rows
    assert [[*map(str, row.values())] for row in pq.read_table("p.parquet").to_pylist()] == rows[1:]
    before = set(everything())
    command(REPORT, "x.png")
    assert set(everything()) - before == {Path("x.png")}
    with Image.open("x.png") as picture:
        assert picture.format == "PNG"
    assert ".npy" in refused(command, DECOMPRESS_IMAGES, "images.csv")


def test_a_page_gets_its_picture_only_where_that_loses_nothing(command):
    Image.new("RGB", (4, 4)).save("figure.png")
    theirs = Path("figure.png").read_bytes()
    assert "Left figure.png" in command(REPORT, "figure.html", "--force").out
    assert Path("figure.png").read_bytes() == theirs and Path("figure.html").stat().st_size
    command("report results/table -o other.png")
    theirs = Path("other.png").read_bytes()
    assert "Left other.png" in command(REPORT, "other.html").out
    assert Path("other.png").read_bytes() == theirs
    command("report results/grey results/colour")
    assert Path("comparison.html").is_file() and Path("comparison.png").is_file()


@pytest.mark.parametrize(("line", "suffix"), [*WRITERS.items(), (INIT, ".yaml")])
def test_links_modes_and_pipes_survive(command, line, suffix):
    plain, private, link, one, two, pipe = (Path(f"{name}{suffix}") for name in "abcdef")
    command(line, plain)
    private.touch(0o600)
    link.symlink_to(private)
    command(line, link)
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600
    one.touch()
    os.link(one, two)
    command(line, one)
    assert private.read_bytes() == two.read_bytes() == plain.read_bytes() and one.samefile(two)
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as threads:
        read = threads.submit(pipe.read_bytes)
        command(line, pipe)
    assert pipe.is_fifo() and read.result() == plain.read_bytes()


@pytest.mark.parametrize(("line", "out"), [(PREDICT, "p.csv"), (INIT, "s.yaml")])
def test_standard_output_gets_the_file_and_nothing_else(command, line, out):
    command(line, out)
    os.write(files.STDOUT, b"before\n")
    printed = command(line, "/dev/stdout")
    assert printed.out == "before\n" + Path(out).read_text() and "Wrote" in printed.err


def test_export_keeps_the_folder_and_whatever_else_it_holds(command, monkeypatch):
    Path("theirs/code").mkdir(parents=True)
    Path("theirs/model.json").write_text('{"layers": 3}')
    Path("theirs/code/net.py").write_text("mine = 1")
    for out in ("a", "b", "c"):
        command("export results/table --trial 11 -o", out)
        dctppdc.load(out)  # which may leave compiled code there
    Path("a/code/notes.py").write_text("mine = 1")
    Path("b/notes.txt").write_text("mine")
    shutil.copytree("theirs/code", "models/table-2/code")
    for out in ("theirs", "a", "b", "models/table-2"):
        assert "with -o" in refused(command, EXPORT, out)
    command(EXPORT, "c")
    assert sorted(os.listdir("c")) == ["model.json", "weights.safetensors"]  # noqa: PTH208
    Path("here").mkdir(0o700)
    Path("link").symlink_to("here")
    command(EXPORT, "link")
    monkeypatch.chdir("here")
    command("export ../results/table --trial 11 -o .")
    assert dctppdc.load(".").manifest.trial == 11
    assert Path("../link").is_symlink() and Path().stat().st_mode & 0o777 == 0o700


def test_a_sweep_leaves_a_folder_with_no_record_alone(command):
    Path("results/mine").mkdir()
    Path("results/mine/notes.txt").write_text("mine")
    check = "sweep table.yaml --set name=mine"
    command(check, "--check")
    Path("results/mine/report.html").write_text("mine")
    assert "report.html" in refused(command, check, "--check")


def test_what_a_killed_writer_left_is_removed_and_a_live_ones_is_not(work):
    script = (
        "import pathlib; from dctppdc.files import replacing\n"
        "with replacing(pathlib.Path('a')) as path: path.write_text('half'); print(); input()"
    )

    def write():
        with files.replacing(work / "b") as path:
            path.write_text("whole")
        return len(list(work.iterdir()))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as writer:
        writer.stdout.readline()
        assert write() == 2
        writer.kill()
    assert write() == 1
