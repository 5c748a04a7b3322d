// kd-fit, with only each claim kept in one fold. kd-fit itself also keeps each piece of evidence in one, which is harder.
(import '../training_config/fit.jsonnet') + {
  train_data_path+: { connected: false },
  validation_data_path+: { connected: false },
}
