// The word-level baselines of Li and Caragea (2023), on COVID-19. For their 300-dimensional vectors, give a
// fastText or GloVe text file as the encoder. A hub encoder lends its embedding table, and nothing else.
function(student) (import '../ckd_covid19.jsonnet') + {
  settings+:: {
    student: student,
    encoder: 'sentence-transformers/all-MiniLM-L6-v2',
    learning_rate: 1e-3,
    batch_size: 128,
    epochs: 30,
    validations_per_epoch: 1,
  },
}
