import shutil
import sys

from support import ROOT, run


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "dctppdc", source / "dctppdc")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", "site", source, cwd=tmp_path)
    shutil.rmtree(source)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    where = run(sys.executable, "-c", "import dctppdc; print(dctppdc)", cwd=tmp_path, env=env)
    assert str(tmp_path / "site") in where.stdout
    spec = ROOT / "sweeps/breast_cancer.yaml"
    options = ["--set=trials=3", "--set=repeats=0"]
    run(tmp_path / "site/bin/dctppdc", "sweep", spec, *options, cwd=tmp_path, env=env)
    assert (tmp_path / "results/breast_cancer/report.html").exists()
