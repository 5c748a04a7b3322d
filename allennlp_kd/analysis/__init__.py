"""From probabilities and labels to findings, as pure functions."""
