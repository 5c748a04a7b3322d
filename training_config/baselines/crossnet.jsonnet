// BiCE, pooled by self-attention.
(import '../lib/words.libsonnet')('crossnet')
