// Every baseline of both papers, cut down to run on two cores: small encoders, fewer epochs and one seed.
local tiny = { encoder: 'google/bert_uncased_L-2_H-128_A-2', learning_rate: 3e-4 };
local short = { epochs: 5, batch_size: 32 };
local sample = { epochs: 4, max_instances: 20000, max_validation_instances: 1000, max_test_instances: 2000 };
local stance = [['linear', {}], ['fnn', {}], ['bice', short], ['tan', short], ['crossnet', short], ['bert', tiny], ['tga', tiny], ['bert_ke', tiny]];

{
  configs: [{ config: '../baselines/%s.jsonnet' % own[0], settings: own[1] } for own in stance] + [
    { config: '../baselines/decomposable_attention.jsonnet', settings: sample, vary: { views: [['lexical'], ['supersense']] } },
  ],
  generations: 0,
  seeds: [1],
}
