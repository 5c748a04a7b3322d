"""Makes AllenNLP 2.10.1 run on current torch and transformers. The only code that patches anything.

Each repair switches on by looking for the feature that it replaces, so AllenNLP's own stack gets only the
two that make archives safe to load.
"""

import functools

from allennlp_kd.compat import archives, imports, tokenizers


@functools.cache
def repair() -> None:
    imports.import_allennlp()
    tokenizers.drop_add_special_tokens_argument()
    tokenizers.restore_encode_plus()
    archives.extract_safely()
    archives.load_only_tensors()
