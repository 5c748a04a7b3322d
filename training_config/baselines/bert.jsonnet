// Generation 0 with BERT.
(import '../ckd_covid19.jsonnet') + { settings+:: { encoder: 'google-bert/bert-base-uncased' } }
