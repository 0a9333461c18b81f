import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import svrtune
from svrtune import SVRCV

HOSTILE = "<script>document.title='ran'</script> $x^$"
# Reports, from inside the page, what a phone would show.
PROBE = """<script>onload = () => { document.body.style.width = '360px'; document.title = [
  [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
  document.body.scrollWidth, document.scripts.length].join(' ') }</script>"""


@pytest.fixture
def page(cli, mixed):
    X, y = mixed
    X["colour"] = X["colour"].replace("red", "<img src=x onerror=alert(1)>")
    X.rename(columns={"size": HOSTILE}).assign(y=y).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "-t", "y", "--report", "r.html", "-o", "m.svr", "--outer-cv", 2)
    return Path("r.html").read_text("utf-8")


def test_the_page_is_whole_and_users_text_stays_text(page):
    assert "<script" not in page
    assert "<img src=x" not in page
    assert HOSTILE in html.unescape(page)
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    order = [
        "verdict",
        "Rows were split",
        "Predicted against",
        "worst rows",
        "coverage",
        "Importance",
        "surface",
        "was read",
        "svrtune fit t.csv",
    ]
    places = [page.index(words, page.index("<body>")) for words in order]
    assert places == sorted(places)
    svrtune.load("m.svr").report("again.html")
    assert Path("again.html").read_text("utf-8") == page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_works_in_a_browser(page, tmp_path):
    # The page's own policy forbids all scripts, the probe too.
    Path("probed.html").write_text(re.sub(r"<meta http-equiv[^>]*>", PROBE, page), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        [*command, (tmp_path / "probed.html").as_uri()], capture_output=True, text=True, timeout=90
    ).stdout
    drawn, images, width, scripts = map(int, re.search(r"<title>(.*?)</title>", shown)[1].split())
    assert drawn == images == 11
    assert (width, scripts) == (360, 1)


@pytest.mark.parametrize("kind", ["constant", "tiny", "sparse", "two targets"])
def test_odd_models_have_reports(data, tmp_path, kind):
    X, y = data[0][:60], data[1][:60]
    X, y = {
        "constant": (X, 0 * y),
        "tiny": (X[:3], y[:3]),
        "sparse": (sp.random_array((60, 30_000), density=0.002, rng=0), y),
        "two targets": (X[:, :1], np.column_stack([y, -y])),
    }[kind]
    SVRCV(outer_cv=2).fit(X, y).report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8").count("<h1>") == y.ndim


@pytest.mark.parametrize("form", ["numbers", "mixed", "array"])
def test_the_worst_rows_show_their_own_cells_ids_first(data, form):
    X = pd.DataFrame(data[0][:60].round(2), columns=list("abc"))
    X.insert(0, "made", 20240101 + np.arange(60) * 7 % 28)
    X["sample_id"] = np.random.default_rng(0).permutation(60) + 500
    expected = ["sample_id", "made", "a", "b", "c"]
    if form == "mixed":
        X["b"] = np.where(X["b"] > 0, "up", "down")
    if form == "array":
        model, X = (
            SVRCV(features=[1, 3]).fit(X.to_numpy(), data[1][:60]),
            X.set_axis(list("12345"), axis=1),
        )
        expected = ["2", "4"]
    else:
        model = SVRCV().fit(X, data[1][:60])
    for worst in model.model_.targets[0].data.worst:
        assert [name for name, _ in worst.cells] == expected
        for name, text in worst.cells:
            assert text == str(X[name][worst.row]).removesuffix(".0")
