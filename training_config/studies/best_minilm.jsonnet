// best_covid19 beside the paper's recipe, with the same encoder, rate and seeds.
{
  configs: ['../best_covid19.jsonnet', '../ckd_covid19.jsonnet'],
  settings: { encoder: 'sentence-transformers/all-MiniLM-L6-v2', learning_rate: 1e-4 },
  generations: 0,
  seeds: [1, 2, 3],
}
