"""What a cell's text says, judged by that cell alone, and which spellings are one word."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from dctppdc.data.wording import tidy

# A cell's flags. POINT and COMMA name its decimal mark. With UNSURE, as in 1,234, that mark could
# also group thousands. GROUPED numbers surely do. OTHER is a date if also TEXT, else a list.
POINT, COMMA, UNSURE, GROUPED, PERCENT, BOOLEAN, TEXT, OTHER = (1 << bit for bit in range(8))
# These are empty cells among numbers only: among text, NA may be Namibia.
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "--", ".", "\\n"}

_ORNAMENT = "[$€£¥% \u00a0\u202f'\u2019]"
_SIGN = "[-+\u2212]?"
_BETWEEN = f"(?:[.,]|{_ORNAMENT})"
_DIGITS = rf"(?:\d+|\d{{1,3}}(?:{_BETWEEN}\d{{2,3}})*{_BETWEEN}\d{{3}})(?:[.,]\d*)?|[.,]\d+"
_NUMBER = re.compile(rf"{_SIGN}{_ORNAMENT}*{_SIGN}(?:{_DIGITS})(?:e[-+]?\d+)?{_ORNAMENT}*", re.A)
_ACCOUNTING = re.compile(r"^\(([^-]*\d[^-]*)\)$|^([^-]*\d)-$")  # (1.5) and 1.5- are negative
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(?:\d*(?:[{mark}]\d*)?(?:e[-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}}(?:[{mark}]\d*)?)"
    )
    for mark, other in (".,", ",.")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?, \d{{4}})(?:,?[ t]\d\d?:\d\d.*)?"
)
# Patterns for Arrow, which spare `parse` a call for each id, sentence and time stamp. A word is
# sure to be plain text unless it starts as a special one does.
_SPECIAL = "|".join([_MONTH, "true", "false", "inf", *map(re.escape, sorted(MISSING - {""}))])
WORD, SPECIAL_WORD = "^[A-Za-z]", f"(?i)^(?:{_SPECIAL})"
ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[ -~]*)?$"


def parse(text: str) -> tuple[float, int]:
    """The cell's number, or NaN, and its flags. An UNSURE mark is read as the decimal one."""
    text = text.strip().lower()
    if text in MISSING:
        return math.nan, 0
    if text in ("true", "false"):
        return float(text == "true"), 0
    if re.fullmatch("[-+]?inf(inity)?", text):
        return float(text), 0
    if _NUMBER.fullmatch(signed := _ACCOUNTING.sub(r"-\1\2", text)):
        bare = re.sub(_ORNAMENT, "", signed).replace("\u2212", "-")
        flags = PERCENT if "%" in text else 0
        if marks := [mark for mark in ".," if _WRITTEN_WITH[mark].fullmatch(bare)]:
            mark = next((mark for mark in marks if mark in bare), marks[0])
            other = "," if mark == "." else "."
            if mark in bare or other in bare:
                flags |= POINT if mark == "." else COMMA
                flags |= UNSURE if len(marks) == 2 else GROUPED if other in bare else 0
            return float(bare.replace(other, "").replace(",", ".")), flags
    return math.nan, TEXT | OTHER if _DATE.fullmatch(text) else TEXT


def is_number(text: str) -> bool:
    return not math.isnan(parse(text)[0])


def key(text: str) -> str:
    """Equal for texts that differ only in case, spacing, a full stop or a spreadsheet's guard."""
    text = re.sub(r"^'(?=[-+=@])", "", unicodedata.normalize("NFKC", tidy(text))).casefold()
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text, re.A):
        return repr(float(text))
    return text.rstrip(".") or text


def match(texts: Sequence[str], known: Sequence[str]) -> list[int]:
    """Each text's index in `known`, or -1. Other spellings count unless they set two apart."""
    exact = {text: i for i, text in enumerate(known)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    keys = Counter(map(key, known))
    loose = {key(text): i for i, text in enumerate(known) if keys[key(text)] == 1}
    return [exact.get(tidy(text), loose.get(key(text), -1)) for text in texts]


def spellings(texts: Iterable[str], merge_all: bool = False) -> dict[str, str]:
    """Maps yes, Yes and YES to the first of them. In AA and Aa, or Mb and MB, case has a meaning.

    Format 1 merged all but single letters, which `merge_all` repeats.
    """
    alike = defaultdict(list)
    for text in texts:
        alike[key(text)].append(text)
    spelled: dict[str, str] = {}
    for word, forms in alike.items():
        letters = [letter for letter in word if letter.isalpha()]
        is_word = word in ("no", "ok") or (len(letters) >= 3 and len(set(letters)) > 1)
        usual = (word, word.upper(), word.title(), word.capitalize())
        merge = is_word and all(
            unicodedata.normalize("NFKC", form).rstrip(".") in usual for form in forms
        )
        merge |= merge_all and len(word) > 1 and not is_number(word)
        spelled |= {form: forms[0] if merge else form for form in forms}
    return spelled
