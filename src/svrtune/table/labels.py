"""Names and labels as people type them: which spellings mean the same, and which mean a gap."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

# These mean nothing else, even among labels. "Na" is sodium.
_PLAIN_GAP = re.compile(r"(?!Na$)(?i:|\?|#?n[/.]?a\.?|<na>|-?nan|nat|null|missing|\\n)(?<!Nat)")
# These are gaps among numbers and dates. Among labels they may be levels, as in None, Low, High.
_GAP_AMONG_VALUES = re.compile(r"[-–—?.*_]+|na|none|nil|n\.?d\.?")
_WHOLE_NUMBER = re.compile(r"([-+]?)0*(\d+?)(?:[.,]0*)?")
_LETTERS_OF_A_WORD = 3  # different ones; with fewer it is a code such as AA or Co


def tidy(text: str) -> str:
    """Without stray spaces."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def fold(text: object) -> str:
    """The form in which names are compared: without case or stray spaces."""
    return tidy(unicodedata.normalize("NFKC", str(text)).casefold())


def name_key(name: object) -> str:
    """Also without a leading #, since a header may be written as a comment."""
    return fold(name).lstrip("# ") or fold(name)


def is_plain_gap(text: str) -> bool:
    return _PLAIN_GAP.fullmatch(tidy(text)) is not None


def is_gap(text: str) -> bool:
    """In a column of numbers or dates."""
    return is_plain_gap(text) or _GAP_AMONG_VALUES.fullmatch(fold(text)) is not None


def loose_key(text: str) -> str:
    """Equal for spellings that another program may turn into each other, such as 1 and 1.0."""
    number = _WHOLE_NUMBER.fullmatch(folded := fold(text))
    return folded if number is None else number[1].strip("+") + number[2]


def _is_ordinary_word(label: str) -> bool:
    forms = (label.lower(), label.upper(), label.title(), label.capitalize())
    if re.fullmatch(r"(?i)((.)\2)+", label):  # a genotype, such as AABBCC
        return False
    return label in forms and len(set(filter(str.isalpha, label.lower()))) >= _LETTERS_OF_A_WORD


def labels_of(spellings: Sequence[str], find_gaps: bool = True) -> list[str]:
    """The label that each of a column's spellings stands for; "" is the gap.

    Case is ignored only if every difference in it is between ordinary ways to write a word.
    Where some cells are empty, a word such as NA was written for another reason, and stays.
    """
    labels = [tidy(spelling) for spelling in spellings]
    if find_gaps and "" not in labels:
        labels = ["" if is_plain_gap(label) else label for label in labels]
    alike: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        alike[label.casefold()].add(label)
    ordinary = (all(map(_is_ordinary_word, each)) for each in alike.values() if len(each) > 1)
    if all(ordinary) and len(alike) > 1:  # in a column of one word, case is all that there is
        return [max(alike[label.casefold()]) for label in labels]
    return labels
