"""What scores rows once a model is trained. It needs neither torch nor AllenNLP."""
