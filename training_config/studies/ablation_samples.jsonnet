// CKD against KD-1 on samples of the two larger data sets, with the tiny encoder.
(import 'ablation_covid19.jsonnet') + {
  configs: ['../ckd_am.jsonnet', '../ckd_pstance.jsonnet'],
  settings+: { max_instances: 6000, max_validation_instances: 1000 },
  vary: { method: ['kd1', 'ckd'] },
  seeds: [1, 2, 3],
}
