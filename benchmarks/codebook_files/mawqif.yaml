# Two of the questions of Mawqif (Alturayeif et al. 2022).
questions:
  stance:
    labels: [Favor, Against, None]
  sentiment:
    labels: [Positive, Neutral, Negative]
