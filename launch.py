"""Run a sweep from the checkout: python launch.py sweeps/mnist_dct.yaml"""

import importlib.util
import sys

NEEDED = ("ray", "torch", "optuna", "mlflow", "moocore", "pydantic", "rich", "ruamel")

if __name__ == "__main__":
    missing = [name for name in NEEDED if importlib.util.find_spec(name) is None]
    if missing:
        sys.exit(
            f"This Python lacks {', '.join(missing)}. In the checkout, run `make install`, "
            "then `source .venv/bin/activate`."
        )
    from dctppdc.cli.commands import main

    sys.exit(main(["sweep", *sys.argv[1:]]))
