// The best_* recipes on the rows of ablation_samples.jsonnet, with the tiny encoder.
local samples = import 'ablation_samples.jsonnet';

{
  configs: [{ config: '../best_am.jsonnet', vary: { balance: [false, true] } }, '../best_pstance.jsonnet'],
  settings: samples.settings { learning_rate: 1e-3, validations_per_epoch: 1 },
  generations: 0,
  seeds: samples.seeds,
}
