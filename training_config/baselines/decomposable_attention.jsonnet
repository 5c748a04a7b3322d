// The baseline of Mithun et al. (2021), from FEVER to FNC. For their masked one: --set views=supersense
(import 'lexical_fever_to_fnc.jsonnet') + {
  settings+:: {
    student: 'decomposable_attention_pair',
    // A fastText or GloVe text file, or a hub encoder that lends its embedding table.
    encoder: 'sentence-transformers/all-MiniLM-L6-v2',
    learning_rate: 1e-3,
    batch_size: 64,
    epochs: 10,
    validations_per_epoch: 1,
  },
}
