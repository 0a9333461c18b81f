import re
from pathlib import Path

import svrtune

LAYERS = [
    "__main__ __init__",
    "cli",
    "study",
    "plot",
    "estimators",
    "report",
    "io summary charts",
    "assess",
    "search",
    "cv",
    "backends",
    "solver",
    "landmarks",
    "model",
    "domain",
    "intervals records",
    "features table",
    "gram lapack",
    "kernels",
    "resources progress output",
    "jit arrays errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_down():
    root = Path(svrtune.__file__).parent
    upward = []
    for path in root.rglob("*.py"):
        home = path.relative_to(root).parts[0].removesuffix(".py")
        for used in re.findall(r"from svrtune(?:\.| import )([a-z]\w*)", path.read_text("utf-8")):
            if used != home and DEPTH[used] <= DEPTH[home]:
                upward.append(f"{path.name} imports {used}")
    assert not upward
