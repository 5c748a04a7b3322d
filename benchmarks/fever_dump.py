"""Peak memory of preparing FEVER from its official layout, on a generated Wikipedia dump.

    python benchmarks/fever_dump.py [--pages 1000000] [--claims 145449]

The claims, their labels' shares and the number of cited sentences are of FEVER's size. The words are random.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from itertools import accumulate
from pathlib import Path

PAGES_PER_SHARD = 50_000
SENTENCES_PER_PAGE = 5
CITED_PAGES = 7_000
LABEL_SHARES = {"SUPPORTS": 0.55, "REFUTES": 0.205, "NOT ENOUGH INFO": 0.245}
PREPARE = "import sys; from allennlp_kd.corpora.sources import fetch; fetch('fever', sys.argv[1], sys.argv[2])"


def generate(folder: Path, pages: int, claims: int) -> int:
    """Writes `wiki-pages.zip` and `train.jsonl`, and returns the dump's unpacked size in bytes."""
    generator = random.Random(0)
    words = [f"w{rank}" for rank in range(30_000)]
    zipf = list(accumulate(1 / (rank + 20) for rank in range(len(words))))

    def sentence(length: int) -> str:
        return " ".join(generator.choices(words, cum_weights=zipf, k=length)) + " ."

    stock = [sentence(generator.randint(8, 30)) for _ in range(50_000)]
    with zipfile.ZipFile(folder / "wiki-pages.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for shard, start in enumerate(range(0, pages, PAGES_PER_SHARD), 1):
            records = []
            for page in range(start, min(pages, start + PAGES_PER_SHARD)):
                texts = [f"Page{page} {text}" for text in generator.choices(stock, k=SENTENCES_PER_PAGE)]
                lines = "\n".join(f"{number}\t{text}\tlink\tLink" for number, text in enumerate(texts))
                records.append(json.dumps({"id": f"Page{page}", "text": " ".join(texts), "lines": lines}))
            archive.writestr(f"wiki-pages/wiki-{shard:03}.jsonl", "\n".join(records) + "\n")
        size = sum(member.file_size for member in archive.infolist())

    cited = generator.sample(range(pages), min(pages, CITED_PAGES))
    with (folder / "train.jsonl").open("w", encoding="utf-8") as file:
        for number, label in enumerate(generator.choices([*LABEL_SHARES], [*LABEL_SHARES.values()], k=claims)):
            title = f"Page{generator.choice(cited)}"
            proof = generator.sample(range(SENTENCES_PER_PAGE), generator.choice([1, 1, 1, 2, 4]))
            evidence = [[[number, number, title, line]] for line in proof]
            if label == "NOT ENOUGH INFO":
                evidence = [[[number, None, None, None]]]
            claim = {"id": number, "label": label, "claim": f"{title} {sentence(7)}", "evidence": evidence}
            print(json.dumps(claim), file=file)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--claims", type=int, default=145_449)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        size = generate(Path(scratch), options.pages, options.claims)
        started = time.perf_counter()
        # Its own process, so that generating the dump doesn't count.
        subprocess.run([sys.executable, "-c", PREPARE, f"{scratch}/prepared", scratch], check=True)
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{options.pages:,} generated pages ({size / 1e9:.2f} GB unpacked), {options.claims:,} claims")
    print(f"Prepared in {seconds:.0f} s, with a peak memory of {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
