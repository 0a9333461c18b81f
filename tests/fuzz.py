"""Long runs against the reader: `python tests/fuzz.py tables|parsers SECONDS`."""

import contextlib
import sys
import tempfile
import time
import warnings
from pathlib import Path

SEEDS = [
    'Title\na,b,y\nm,s,kg\n1.5,"x, ""z""",3\n2,NA,<4\n\nTotal,,7\nNote: none\n',
    "# a y\n1,5 13/02/24\n2 01.02.2021\n",
    "a;y\n59:45;3 Mar 2018 6:05 pm\n1:01:10;20141013T000000+01:00\n",
    "a\ty\n$1,200.50\t12 kg\n(3)\t-9999\n1e3\t-9999\n",
    "a,y\n2020-06-01T12:00:00Z,1\n2019年3月4日,2\n1 day 2:00:00,3\n",
    "1 1:0.5 3:2\n2 2:1\n",
    "@relation r\n@attribute a {p,q}\n@attribute y real\n@data\np,1\nq,2\n",
]


def tables(folder, seconds):
    import random_tables as random
    from hypothesis import HealthCheck, given, settings

    read = []

    @settings(
        max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(random.tables(), random.WRITERS, random.BLOCKS)
    def batch(table, how, block):
        read.append(random.check(folder, table, how, block))

    end = time.monotonic() + seconds
    while time.monotonic() < end:
        batch()
    print(f"{sum(read)} tables read back equal, and {len(read) - sum(read)} were refused")


def parsers(folder, seconds):
    import atheris

    with atheris.instrument_imports(include=["svrtune.table"]):
        from svrtune.table.encode import encode
        from svrtune.table.files.reading import read_table
        from svrtune.table.files.request import ReadOptions
        from svrtune.table.learn import codes_in_use, learn_schema
    import numpy as np

    from svrtune import InputError

    def one(data):
        Path(folder, "t").write_bytes(data)
        expected, predicting = [["y"], ["1"], []][len(data) % 3], len(data) % 2 == 1
        with contextlib.suppress(InputError):
            table = read_table(
                Path(folder, "t"), ReadOptions(expected=expected, predicting=predicting)
            )
            schema = learn_schema(table, None, np.arange(len(table)), codes_in_use(table))
            assert encode(table.select(schema.used), schema).shape[0] == len(table)

    (corpus := Path(folder, "corpus")).mkdir()
    for k, seed in enumerate(SEEDS):
        (corpus / str(k)).write_text(seed, "utf-8")
    atheris.Setup([sys.argv[0], str(corpus), f"-max_total_time={seconds}", "-max_len=300"], one)
    atheris.Fuzz()


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        {"tables": tables, "parsers": parsers}[sys.argv[1]](scratch, int(sys.argv[2]))
