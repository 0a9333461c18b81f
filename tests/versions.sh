#!/usr/bin/env bash
# The tests at the lowest versions that pyproject.toml allows, or at the newest on the newest Python.
# Usage: tests/versions.sh lowest|newest [options for pytest]
set -euo pipefail
cd "$(dirname "$0")/.."
case "${1:-}" in
lowest) version=3.14 resolution=lowest-direct ;;
newest) version=3.15 resolution=highest ;;
*) echo "say lowest or newest" >&2 && exit 2 ;;
esac

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PYENV_VERSION=$version "python$version" -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"
python -m pip install --quiet uv
uv pip install --quiet --resolution $resolution --only-binary :all: --extra test -r pyproject.toml
python -m pip install --quiet --no-deps .
python -m pytest "${@:2}"
