// Li and Caragea (2023) on what the temperature does over three generations.
{
  configs: ['../ckd_covid19.jsonnet', '../ckd_am.jsonnet', '../ckd_pstance.jsonnet'],
  vary: { method: ['lsr', 'kd1', 'kdt', 'akd', 'ckd'] },
  seeds: [1, 2, 3, 4],
}
