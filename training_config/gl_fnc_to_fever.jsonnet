// Trains on FNC, in FEVER's three labels, and is scored on both. Needs: allennlp kd-data fnc, and kd-data fever
(import 'lib/gl.libsonnet') + {
  settings+:: {
    reader: 'fnc',
    labels: ['supports', 'refutes', 'nei'],
    train: 'data/fnc/train_stances.csv',
    validation: 'data/fnc/validation_stances.csv',
    test: 'data/fnc/test_stances.csv',
    target_validation: 'data/fever/validation.jsonl',
    target_test: 'data/fever/test.jsonl',
    encoder: 'google-bert/bert-base-uncased',
    label_weight: 10,
  },
}
