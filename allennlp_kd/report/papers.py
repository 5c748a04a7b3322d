"""The figures that the two papers publish, in percent, to stand beside a run's own."""

from typing import Optional

STANCE_SETS = ("COVID-19", "AM", "P-Stance")

F_MICRO: dict[str, tuple[str, tuple[float, float, float]]] = {
    # Li and Caragea (2023): the mean of four seeds, and for a chain its best generation.
    "FNN": ("word vectors", (61.83, 47.21, 72.08)),
    "BiCE": ("word vectors", (63.07, 48.63, 74.54)),
    "TAN": ("word vectors", (68.37, 49.98, 76.06)),
    "CrossNet": ("word vectors", (67.94, 51.66, 76.15)),
    "BERT": ("BERT-base", (71.23, 59.99, 78.38)),
    "TGA": ("BERT-base", (71.88, 60.24, 77.99)),
    "BERT-KE": ("BERT-base", (72.78, 58.27, 79.74)),
    "Fine-tuned": ("BERTweet", (74.76, 63.70, 81.97)),
    "LSR": ("BERTweet", (74.34, 64.46, 81.43)),
    "KD-1": ("BERTweet", (75.02, 65.23, 81.74)),
    "KD-T": ("BERTweet", (75.29, 65.12, 81.55)),
    "AKD": ("BERTweet", (75.62, 65.47, 81.98)),
    "CKD": ("BERTweet", (76.93, 66.92, 82.34)),
}

ACCURACY: dict[str, dict[str, tuple[float, float, float, float]]] = {
    # Mithun et al. (2021), the mean of three seeds: FEVER → FEVER, FEVER → FNC, FNC → FNC, FNC → FEVER.
    "Decomposable attention": {"word vectors": (83.43, 48.86, 68.99, 41.16)},
    "Decomposable attention + supersense": {"word vectors": (75.26, 46.71, 45.51, 51.77)},
    "Lexical": {
        "Mini BERT": (83.86, 69.50, 89.33, 54.11),
        "BERT-base cased": (90.88, 66.68, 99.21, 73.78),
        "BERT-base uncased": (91.95, 64.21, 99.45, 76.59),
    },
    "GL": {
        "Mini BERT": (83.74, 73.06, 89.72, 74.46),
        "BERT-base cased": (84.88, 75.37, 97.07, 75.51),
        "BERT-base uncased": (86.12, 73.61, 98.42, 77.67),
    },
}
FIRST_COLUMN = {"FEVER → FNC": 0, "FNC → FEVER": 2}
ENCODERS = {"bert-base-cased": "BERT-base cased", "bert-base-uncased": "BERT-base uncased"}


def figure(data: str, method: str, encoder: str, part: str) -> Optional[str]:
    """The paper's figure for a test part, with the encoder that reached it."""
    encoder = encoder.rpartition("/")[2]
    if data in STANCE_SETS and part == "test":
        method = "BERT" if method == "Fine-tuned" and encoder in ENCODERS else method
        if method in F_MICRO:
            used, figures = F_MICRO[method]
            return f"{figures[STANCE_SETS.index(data)]:.2f} ({used})"
    if data in FIRST_COLUMN and method in ACCURACY and part.endswith("test"):
        by_encoder = ACCURACY[method]
        used = ENCODERS.get(encoder, "") if ENCODERS.get(encoder) in by_encoder else next(iter(by_encoder))
        return f"{by_encoder[used][FIRST_COLUMN[data] + (part == 'target_test')]:.2f} ({used})"
    return None
