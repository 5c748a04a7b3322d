// Logistic regression on TF-IDF, for each target. It trains in seconds.
(import '../ckd_covid19.jsonnet') + { settings+:: { student: 'tfidf_linear' } }
