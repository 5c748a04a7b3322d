#!/usr/bin/env bash
# Installs the package as a user would, and in each environment trains and predicts outside the checkout.
#
#   3.10 3.11 3.12 3.13   the README's install line, on that Python, which must be on PATH as python3.10 and so on
#   wheel, git            from a built wheel, and from a git URL of the last commit
#   stock                 into AllenNLP's own environment, which must come out unchanged
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
environments=("$@")
[ $# -gt 0 ] || environments=(3.10 3.11 3.12 3.13 wheel git stock)

install() {
    case $1 in
    stock)
        pip install --quiet allennlp==2.10.1 "numpy<2"
        pip freeze | sort >before.txt
        pip install --quiet "$checkout"
        if pip freeze | sort | comm -23 before.txt - | grep .; then
            echo "Installing the plugin changed the packages above." >&2
            return 1
        fi
        return
        ;;
    wheel)
        pip wheel --quiet --no-deps --wheel-dir . "$checkout"
        pip install --quiet ./allennlp_kd-*.whl
        ;;
    git) pip install --quiet "git+file://$checkout" ;;
    *) pip install --quiet "$checkout" ;;
    esac
    pip install --quiet --no-deps allennlp==2.10.1
}

for environment in "${environments[@]}"; do
    case $environment in
    stock) python=python3.10 ;;
    wheel | git) python=python3 ;;
    *) python=python$environment ;;
    esac
    echo "== $environment"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    "$python" -m venv "$scratch/venv"
    (
        cd "$scratch"
        PATH=$scratch/venv/bin:$PATH
        install "$environment"
        allennlp kd-init project
        cd project
        # The stock transformers cannot read safetensors. ENCODER can name a folder with a pytorch_model.bin.
        allennlp kd-generations examples/stance.jsonnet --generations 1 --set epochs=1 ${ENCODER:+--set "encoder=$ENCODER"}
        allennlp predict runs/stance/model.tar.gz examples/new_opinions.jsonl --silent --output-file predicted.jsonl
        [ "$(grep -c probabilities predicted.jsonl)" = 3 ]
    )
    rm -rf "$scratch"
    echo "== $environment passed"
done
