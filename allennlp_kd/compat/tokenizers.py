"""What AllenNLP's `pretrained_transformer` tokenizer asks of transformers 4 and version 5 refuses."""

from typing import Any

import transformers


def _is_version_5() -> bool:
    return not hasattr(transformers.PreTrainedTokenizerBase, "encode_plus")


def drop_add_special_tokens_argument() -> None:
    """`from_pretrained(add_special_tokens=...)` never had an effect, and is now an error."""
    from allennlp.common import cached_transformers

    if not _is_version_5():
        return
    get_tokenizer = cached_transformers.get_tokenizer

    def without_argument(model_name: str, add_special_tokens: bool = True, **options: Any) -> Any:
        return get_tokenizer(model_name, **options)

    cached_transformers.get_tokenizer = without_argument


def restore_encode_plus() -> None:
    """Calling a tokenizer on one text does what `encode_plus` did."""

    def encode_plus(self: Any, text: str, text_pair: Any = None, **options: Any) -> Any:
        return self(text, text_pair, **options)

    if _is_version_5():
        transformers.PreTrainedTokenizerBase.encode_plus = encode_plus
