// The study of gl.jsonnet, cut down to run on two cores: one epoch, short inputs and samples of every file.
local tiny = { encoder: 'google/bert_uncased_L-2_H-128_A-2', learning_rate: 3e-4, batch_size: 32, max_instances: 20000 };

(import 'gl.jsonnet') + {
  settings: tiny + {
    epochs: 1,
    schedule: 'linear',
    validations_per_epoch: 1,
    max_length: 64,
    freeze_embeddings: true,
    label_weight: 2,
    max_validation_instances: 1000,
    max_test_instances: 2000,
  },
}
