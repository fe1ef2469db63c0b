"""python docs/reference.py: write the tables of spec.md from the package's declarations."""

import re
from pathlib import Path

from dctppdc.config.declarations import Setting
from dctppdc.config.metrics import METRICS
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import SETTINGS, applies
from dctppdc.config.spec import Spec

PAGE = Path(__file__).with_name("spec.md")


def _default(value: object) -> str:
    if isinstance(value, tuple):
        return f"`[{', '.join(value)}]`"
    return f"`{value}`".lower() if isinstance(value, int | float | str) else ""


def _applies_to(setting: str) -> str:
    kinds = SETTINGS[setting].kinds
    given = [{setting: False, "preprocessing": name} for name in PREPROCESSINGS]
    names = [each["preprocessing"] for each in given if applies(setting, each, kinds[0])]
    if not names:
        return "a model of your own"
    if len(names) < len(PREPROCESSINGS):
        return ", ".join(map(_default, names))
    return "any preprocessing" if len(kinds) > 1 else f"{kinds[0]}s"


def _meaning(setting: Setting) -> str:
    if not setting.choices or setting.kind is bool:
        return f"{setting.meaning}."
    *others, last = map(_default, setting.choices)
    return f"{setting.meaning}. It can be {', '.join(others)} or {last}."


def _tables() -> dict[str, list[tuple[str, ...]]]:
    keys = [
        (
            f"`{name}`",
            "the file's stem" if name == "name" else _default(field.default),
            f"{field.description}.",
        )
        for name, field in Spec.model_fields.items()
    ]
    settings = [
        (
            f"`{name}`",
            _applies_to(name),
            _default(each.default) or "[derived](#derived-defaults)",
            _meaning(each),
        )
        for name, each in SETTINGS.items()
    ]
    metrics = [
        (
            f"`{name}`",
            ("lower", "higher")[each.maximize] if each.choosable else "only reported",
            f"{each.meaning}.",
        )
        for name, each in METRICS.items()
    ]
    return {
        "keys": [("key", "default", "meaning"), *keys],
        "settings": [("setting", "applies to", "default", "meaning"), *settings],
        "metrics": [("metric", "better", "meaning"), *metrics],
    }


def current() -> str:
    def table(match: re.Match[str]) -> str:
        head, *rows = _tables()[match[2]]
        lines = [f"| {' | '.join(row)} |\n" for row in (head, ("---",) * len(head), *rows)]
        return match[1] + "".join(lines) + match[3]

    return re.sub(r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)", table, PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current(), "utf-8")
