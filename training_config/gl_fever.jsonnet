// A claim checker in FEVER's own three labels. Fetch the data with: allennlp kd-data fever
(import 'lib/gl.libsonnet') + {
  settings+:: {
    reader: 'fever',
    labels: ['supports', 'refutes', 'nei'],
    train: 'data/fever/train.jsonl',
    validation: 'data/fever/validation.jsonl',
    test: 'data/fever/test.jsonl',
    encoder: 'google-bert/bert-base-cased',
    // The paper's weight for BERT-base. With a small encoder, start from 2.
    label_weight: 0.0875,
  },
}
