#!/usr/bin/env bash
# On a machine with an NVIDIA card: the GPU tests at full size, a race check, and the benchmark.
# Usage: tests/on_gpu.sh DATA, after: pip install ".[test,cuda]"
set -euo pipefail
data=$(realpath "${1:?give the folder that holds tables/}")
cd "$(dirname "$0")/.."
export NUMBA_ENABLE_CUDASIM=0

python -m pytest -n 0 tests/test_cuda.py
for tool in racecheck synccheck; do
    SVRTUNE_TEST_ROWS=300 compute-sanitizer --tool $tool --error-exitcode 1 \
        python -m pytest -n 0 tests/test_cuda.py -k "grid_scores or one_fit"
done
python benchmarks/gpu.py "$data"
