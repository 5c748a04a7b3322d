// For kd-generations: a group learns from FEVER and from the text of FNC's training rows, whose labels it never
// reads, and then teaches one lexical student. Needs: allennlp kd-data fever, and kd-data fnc
// The model is underconfident on FNC: run kd-calibrate on labelled FNC rows before you use its probabilities.
(import 'gl_fever_to_fnc.jsonnet') + {
  settings+:: {
    encoder: 'sentence-transformers/all-MiniLM-L6-v2',
    learning_rate: 1e-4,
    label_weight: 2,
    schedule: 'linear',
    unlabelled: 'data/fnc/train_stances.csv',
    unlabelled_ratio: 0.5,
  },
}
