// The mean of the text's word vectors.
(import '../lib/words.libsonnet')('fnn')
