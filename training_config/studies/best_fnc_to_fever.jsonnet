// Our best recipe from FNC to FEVER, on samples of the validation and test rows.
{
  configs: ['../best_fnc_to_fever.jsonnet'],
  settings: { max_validation_instances: 1000, max_test_instances: 2000 },
  seeds: [1, 2, 3],
}
