// The table of Mithun et al. (2021) with our defaults: each direction beside its lexical baseline.
{
  configs: [
    '../baselines/lexical_fever_to_fnc.jsonnet',
    '../gl_fever_to_fnc.jsonnet',
    '../baselines/lexical_fnc_to_fever.jsonnet',
    '../gl_fnc_to_fever.jsonnet',
  ],
  seeds: [1, 2, 3],
}
