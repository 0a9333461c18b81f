import random_tables as tables
from hypothesis import given, settings


@settings(max_examples=200)
@given(tables.tables(), tables.WRITERS, tables.BLOCKS)
def test_every_row_and_cell_comes_back(tmp_path, table, how, block):
    tables.check(tmp_path, table, how, block)
