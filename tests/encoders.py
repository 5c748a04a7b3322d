"""A very small encoder of each family, with a tokenizer of that family's kind."""

import io
import json
import string

import sentencepiece
import tokenizers
import torch
import transformers

from tests import world

TEXTS = [row["text"] for row in world.OPINIONS[:300]] + [row["claim"] for row in world.CLAIMS[:50]] + [string.printable]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
SIZES |= {"initializer_range": 0.3}
ROBERTA = {"max_position_embeddings": 130, "type_vocab_size": 1, "pad_token_id": 1}
DEBERTA = {"relative_attention": True, "position_buckets": 64, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
DEBERTA |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False, "pooler_hidden_size": 16}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "init_std": 0.3}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
MODERN = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}


def word_pieces(folder, special=None):
    words = world.vocabulary()
    (folder / "vocab.txt").write_text("\n".join([*(special or words[:5]), *words[5:]]) + "\n")


def one_file(folder):
    word_pieces(folder)
    backend = tokenizers.Tokenizer.from_str(tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt")).to_str())
    inputs = ["input_ids", "attention_mask"]
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", model_input_names=inputs
    ).save_pretrained(folder)


def byte_pairs(folder, special=("<s>", "<pad>", "</s>", "<unk>", "<mask>")):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(TEXTS, 400, show_progress=False, special_tokens=list(special))
    tokenizer.save_model(str(folder))


def sentence_pieces(file, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS), model_writer=model, vocab_size=150, minloglevel=2, num_threads=1, **options
    )
    file.write_bytes(model.getvalue())


def fast_bpe(folder):
    """BERTweet's own format, which transformers reads in Python."""
    characters = string.ascii_letters + string.digits + string.punctuation
    pieces = [*characters, *(f"{c}@@" for c in [*characters, "th", "in", "an", "er"]), "the"]
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    (folder / "bpe.codes").write_text("t h 9\nth e</w> 8\ni n 7\na n 6\ne r 5\n")


def _deberta_pieces(folder):
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentence_pieces(
        folder / "spm.model", pad_id=0, bos_id=1, eos_id=2, unk_id=3, user_defined_symbols="[MASK]", **names
    )


FAMILIES = {
    # The model's type and config, the tokenizer's class, and what writes its files.
    "bert": ("bert", SIZES, "Bert", word_pieces),
    "roberta": ("roberta", SIZES | ROBERTA, "Roberta", byte_pairs),
    "bertweet": ("roberta", SIZES | ROBERTA, "Bertweet", fast_bpe),
    "xlm-r": ("xlm-roberta", SIZES | ROBERTA, "XLMRoberta", lambda f: sentence_pieces(f / "sentencepiece.bpe.model")),
    "mpnet": ("mpnet", SIZES | ROBERTA, "MPNet", lambda f: word_pieces(f, ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"])),
    "deberta": ("deberta-v2", SIZES | DEBERTA, "DebertaV2", _deberta_pieces),
    "distilbert": ("distilbert", SIZES | {"hidden_dim": 16}, "DistilBert", word_pieces),
    "electra": ("electra", SIZES | {"embedding_size": 8}, "Bert", word_pieces),
    "modernbert": ("modernbert", SIZES | MODERN, None, one_file),
    "bart": ("bart", BART, "Roberta", byte_pairs),
    "t5": ("t5", T5, "T5", lambda f: sentence_pieces(f / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)),
    "gpt2": (
        "gpt2",
        SIZES | {"bos_token_id": 0, "eos_token_id": 0},
        "GPT2",
        lambda f: byte_pairs(f, ["<|endoftext|>"]),
    ),
    "xlnet": (
        "xlnet",
        {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16, "initializer_range": 0.3},
        "Bert",
        word_pieces,
    ),
}


def build(folder, family, dtype=torch.float32, labels=None):
    """With `labels`, the checkpoint has a classification head."""
    model_type, options, tokenizer, write_tokenizer = FAMILIES[family]
    folder.mkdir(parents=True)
    write_tokenizer(folder)
    if tokenizer:
        (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": f"{tokenizer}Tokenizer"}))
    named = {"id2label": dict(enumerate(labels))} if labels else {}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=512, **options, **named)
    torch.manual_seed(0)
    auto_class = transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel
    auto_class.from_config(config).to(dtype).save_pretrained(folder)
    return str(folder)
