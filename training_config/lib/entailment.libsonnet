// Starts a claim checker from a small entailment model, and trains its upper half for one epoch.
local xsmall = 'cross-encoder/nli-deberta-v3-xsmall';

{
  settings+:: {
    encoder: xsmall,
    student: 'entailment_pair',
    frozen_layers: if self.encoder == xsmall then 6 else 0,
    freeze_embeddings: true,
    max_length: 96,
    epochs: 1,
    schedule: 'linear',
    validations_per_epoch: 1,
    consistency: 'kl',
    label_weight: 2,
  },
}
