#!/usr/bin/env bash
# Installs the package as a user would, and in each environment trains and predicts outside the checkout.
#
#   3.10 3.11 3.12 3.13   the README's install line, on that Python, which must be on PATH as python3.10 and so on
#   wheel, git            from a built wheel, and from a git URL of the last commit
#   stock                 into AllenNLP's own environment, which must come out unchanged
#   lowest                on Python 3.10, with the lowest version of each package that setup.cfg allows
#   newest                on Python 3.13, with the newest versions, and none of the pins of constraints.txt
#
# wheel and git also run the tutorial. The last two also run the tests of fitting, exporting and running a model.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
environments=("$@")
[ $# -gt 0 ] || environments=(3.10 3.11 3.12 3.13 wheel git stock lowest newest)
tests=(tests/fitting tests/export tests/predict)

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
    lowest)
        # spaCy 3.3, which the stock environment has, needs an older pydantic than openai allows.
        python "$checkout/scripts/lower_bounds.py" | sed 's/^spacy==3.3$/spacy==3.4/' >lowest.txt
        # The test client of that FastAPI needs an httpx of its time.
        pip install --quiet -c lowest.txt "${checkout}[serve,cluster,llm]" pytest hypothesis pandas "httpx<0.28"
        # That transformers cannot read the safetensors of a Hugging Face export.
        tests+=(-k "not test_an_entailment_student_reads_a_hypothesis and not test_a_hugging_face_folder_holds and not gets_a_hugging_face_folder")
        ;;
    newest) pip install --quiet "${checkout}[dev]" ;;
    git) pip install --quiet "git+file://$checkout" ;;
    *) pip install --quiet "$checkout" ;;
    esac
    pip install --quiet --no-deps allennlp==2.10.1
}

# Each environment saves its own, since the stock transformers cannot read the hub's safetensors.
make_encoder() {
    python - <<'PYTHON'
import pathlib, transformers
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pathlib.Path("examples/synthetic_stance.csv").read_text().lower().split()]
words = list(dict.fromkeys(words))
sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained("encoder")
pathlib.Path("encoder/vocab.txt").write_text("\n".join(words))
PYTHON
}

# From a copy of the pages and their tests, so that the checkout's package can't be imported.
run_tutorial() {
    mkdir ../pages
    cp -r "$checkout"/{docs,examples,tests,training_config} ../pages
    pip install --quiet pytest pandas
    (cd ../pages && OMP_NUM_THREADS=1 pytest -q tests/test_docs.py -k tutorial)
}

for environment in "${environments[@]}"; do
    case $environment in
    stock | lowest) python=python3.10 ;;
    newest) python=python3.13 ;;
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
        make_encoder
        allennlp kd-generations examples/stance.jsonnet --generations 1 --set epochs=1 --set encoder=encoder
        allennlp predict runs/stance/model.tar.gz examples/new_opinions.jsonl --silent --output-file predicted.jsonl
        [ "$(grep -c probabilities predicted.jsonl)" = 3 ]
        case $environment in
        wheel | git) run_tutorial ;;
        lowest | newest) cd "$checkout" && OMP_NUM_THREADS=1 pytest -q "${tests[@]}" ;;
        esac
    )
    rm -rf "$scratch"
    echo "== $environment passed"
done
