"""What a run's method is called, from its settings."""

from allennlp_kd.settings import Settings, type_of

METHODS = {"ckd": "CKD", "kd1": "KD-1", "kdt": "KD-T", "akd": "AKD", "lsr": "LSR"}
STUDENTS = {
    "transformer_pair": "Fine-tuned",
    "tfidf_linear": "N-gram baseline",
    "fnn": "FNN",
    "bice": "BiCE",
    "tan": "TAN",
    "crossnet": "CrossNet",
    "tga": "TGA",
    "bert_ke": "BERT-KE",
    "decomposable_attention_pair": "Decomposable attention",
}
PLAIN = STUDENTS["transformer_pair"]
LINEAR = STUDENTS["tfidf_linear"]
GROUP = "GL"
LEXICAL = "Lexical"


def method_name(settings: Settings, has_students: bool) -> str:
    """Names one of the papers' methods or baselines."""
    student = type_of(settings.student)
    method = type_of(settings.method)
    names = [] if student == "transformer_pair" else [STUDENTS.get(student, student)]
    views = settings.views
    if views:
        if len(views) > 1:
            names.append(GROUP)
        elif views != ["lexical"] or not names:
            names.append(LEXICAL if views == ["lexical"] else views[0])
    if has_students or method == "lsr":
        names.append(METHODS.get(method, method))
    names = names or [PLAIN]
    if settings.blend:
        names.append("n-gram blend")
    return " + ".join(names)
