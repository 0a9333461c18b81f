"""Tables in LIBSVM's sparse format."""

import io
import itertools
import re

import numpy as np

from svrtune._utils.errors import InputError
from svrtune.table.files.limits import within
from svrtune.table.files.records import lines_of
from svrtune.table.lines import EMPTY, Account
from svrtune.table.schema import LIBSVM_TARGET
from svrtune.table.table import Table
from svrtune.table.text import matches

_PAIRS = re.compile(r"[-+.\deE]+(?:\s+qid:\d+)?((?:\s+\d+:[^\s:,;]+)*)")


def is_libsvm(lines: list[str]) -> bool:
    """`lines` are the file's first."""
    starts = (line[:2000].rpartition(" ")[0] if len(line) > 2000 else line for line in lines)
    texts = (text for line in starts if (text := line.partition("#")[0].strip()))
    found = list(map(_PAIRS.fullmatch, itertools.islice(texts, 20)))
    return all(found) and any(match and match[1] for match in found)


def read_libsvm(data: bytes, source: str, account: Account) -> Table | None:
    """Columns are named by their indices, after the label, which is named "target"."""
    from scipy.sparse import csr_array, hstack
    from sklearn.datasets import load_svmlight_file

    lines = lines_of(data)[0]
    numbers, account.total = account.total + 1 + np.arange(len(lines)), account.total + len(lines)
    empty, comment = matches(lines, r"^\s*$"), matches(lines, r"^\s*#")
    for reason, rows in ((EMPTY, numbers[empty]), ("comments", numbers[comment])):
        account.pass_over(reason, rows, len(rows))
    numbers = numbers[~empty & ~comment]
    try:
        X, y = load_svmlight_file(io.BytesIO(data.replace(b"\r", b"\n")), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source} cannot be read as a LIBSVM file: {error}") from error
    account.data += len(y)
    within(source, "sparse columns", X.shape[1])
    if not np.isfinite(X.data).all():
        at = int(np.argmin(np.isfinite(X.data)))
        raise InputError(
            f"{source}, row {numbers[X.tocoo().row[at]]}, index {X.indices[at]}: {X.data[at]} is "
            "not a finite number"
        )
    first = 0 if (X.indices == 0).any() else 1
    names = [LIBSVM_TARGET, *map(str, range(first, X.shape[1]))]
    matrix = hstack([csr_array(y[:, None]), csr_array(X[:, first:])], format="csr")
    return (
        Table(names, matrix=matrix, named=False, source=source, lines=numbers) if len(y) else None
    )
