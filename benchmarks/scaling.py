"""Draws the time of one fit against the number of rows, beside the peers."""

import peers
from common import best_time, parser, standardise, tables
from matplotlib.figure import Figure

from svrtune import SVR

ROWS = (500, 1000, 2000, 4000, 8000, 16_000, 32_000)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("-o", "--output", default="docs/images/scaling.png")
    args = arguments.parse_args()
    X, y = map(standardise, tables(args.data, ["protein"])["protein"])
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    ax = figure.subplots()
    makers = {
        "scikit-learn": peers.sklearn_svr,
        "scikit-learn-intelex": peers.intelex_svr,
        "svrtune": SVR,
    }
    for (name, make), colour in zip(makers.items(), ("#8a8f98", "#d9661f", "#1f6fb2"), strict=True):
        make().fit(X[:5000], y[:5000])
        seconds = [best_time(make(C=10).fit, X[:n], y[:n], seconds=0.2)[1] for n in ROWS]
        ax.loglog(ROWS, seconds, "o-", color=colour, label=name)
    ax.set(xlabel="rows of protein", ylabel="seconds", title="One RBF fit, C = 10")
    ax.set_xticks(ROWS, [f"{n:,}" for n in ROWS])
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
