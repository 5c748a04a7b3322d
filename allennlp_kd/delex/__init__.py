"""Entity taggers, linking and views. Nothing here imports AllenNLP."""
