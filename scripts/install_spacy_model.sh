#!/bin/sh
# Installs spaCy's small English model for the given Python. The model is not on PyPI, so this
# tries spaCy's own download, then conda-forge's copy, which is pure Python.
set -eu

python=${1:?usage: install_spacy_model.sh PYTHON}

installed() {
    "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("en_core_web_sm"))'
}

installed && exit 0

# spaCy's request has no time limit, so it could hang behind a firewall that drops packets.
"$python" - <<'PYTHON' >/dev/null 2>&1 || true
import subprocess, sys
subprocess.run([sys.executable, "-m", "spacy", "download", "en_core_web_sm"], timeout=90)
PYTHON
installed && exit 0

if command -v micromamba >/dev/null 2>&1; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    # A model works only with the minor version of spaCy that it was made for.
    version=$("$python" -c 'from importlib.metadata import version; print(*version("spacy").split(".")[:2], sep=".")')
    site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    # Python is named too, because micromamba places a pure-Python package by its version.
    if micromamba create --yes --quiet --no-deps --prefix "$scratch/env" --channel conda-forge \
        python "spacy-model-en_core_web_sm=$version" >&2; then
        find "$scratch/env" -type d -path '*/site-packages/en_core_web_sm*' -prune -exec cp -RL {} "$site" \;
    fi
    installed && exit 0
fi

echo "Could not install spaCy's en_core_web_sm. Masked views need it; stance detection does not." >&2
echo "With network access, run: $python -m spacy download en_core_web_sm" >&2
exit 1
