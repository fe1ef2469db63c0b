"""What the name of a column or a file says about its role."""

import re
from collections.abc import Iterable

LABEL_NAMES = ("label", "labels", "class", "target", "y")
FIRST_PART, BUT_LAST_PART = r"^([^-_. ]+)[-_. ]", r"^(.+)[-_. ]"
PEOPLE = {"patient", "subject", "participant", "speaker", "user", "person", "volunteer", "voice"}
_SOURCES = PEOPLE | {"session", "recording", "trial", "device", "machine", "animal", "file"}
_SOURCES |= {"filename", "subj", "experiment", "specimen", "clip", "video"}
_ID_WORDS = {"id", "uuid", "guid", "mrn"}
_ID_ENDINGS = _ID_WORDS | {"name", "number", "num", "no", "nr", "code", "key", "index", "idx"}
_ID_NAMES = r"idx|row(id|number|num|no|names)?|indexlevel0|unnamed\d+"
_ID_ENDING = f"(?:{'|'.join(sorted(_ID_ENDINGS))})?"


def name_words(name: str, word: str = "[a-z]+") -> list[str]:
    """The words of a column's name in lower case. In userId, a capital starts one."""
    return re.findall(word, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_id_name(name: str) -> bool:
    words = name_words(name, "[a-z0-9]+")
    return bool({*words[:1], *words[-1:]} & _ID_WORDS or re.fullmatch(_ID_NAMES, "".join(words)))


def source_word(name: str) -> str | None:
    """What a column such as user, patient_no or src_file names. user_age names nothing."""
    words = name_words(name)
    if len(words) > 1 and words[-1] in _ID_ENDINGS:
        words.pop()
    elif len(words) > 2 or (len(words) == 2 and words[0] not in ("src", "source", "original")):
        return None
    last = words[-1] if words else ""
    return next((w for w in sorted(_SOURCES) if re.fullmatch(f"{w}s?{_ID_ENDING}", last)), None)


def stem(path: str) -> str:
    """Without its extension, and without the .gz after that."""
    bare, dot, suffix = path.removesuffix(".gz").rpartition(".")
    return bare if dot and "/" not in suffix else bare + dot + suffix


def captured(names: Iterable[str], pattern: str | None) -> list[str | None]:
    """The part of each name that `pattern` captures, or None where it does not match."""
    if pattern is None:
        return list(names)
    return [
        (match and match[min(1, match.re.groups)]) or None
        for match in map(re.compile(pattern).search, names)
    ]


def sees_folders(pattern: str | None) -> bool:
    """Whether it can match a slash."""
    return "/" in re.sub(r"\[\^[^]]*\]", "", pattern or "")


def as_matched(paths: Iterable[str], folders: bool) -> list[str]:
    """Files as a pattern sees them, with no extension."""
    return [stem(path if folders else path.rpartition("/")[2]) for path in paths]
