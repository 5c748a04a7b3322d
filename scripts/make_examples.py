"""Writes the synthetic examples from templates: python scripts/make_examples.py

Labels follow from the templates, and one in twenty is then changed at random, so that no model can be sure.
"""

import csv
import json
import random
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
NOISE = 0.05

TOPICS = {
    "bike lanes": ["the bike lanes", "the cycle paths", "the new bike network"],
    "night buses": ["the night buses", "late bus services", "the overnight bus routes"],
    "wind farm": ["the wind turbines", "the turbines on the ridge", "plans for wind power"],
}
GOOD = [
    "wonderful",
    "sensible",
    "worth every penny",
    "a blessing",
    "long overdue",
    "a real success",
    "brilliant",
]
BAD = ["useless", "a disgrace", "a waste of money", "dreadful", "a nuisance", "a costly mistake", "absurd"]
JUDGEMENTS = ["{it} are {so}", "honestly, {it} are {so}", "I think {it} are {so}", "{it} have been {so}"]
DENIALS = ["{it} are not {so}", "{it} were never {so}"]
WISHES = {
    "favor": ["please keep {it}", "I voted for {it}", "we need {it}", "thank goodness for {it}"],
    "against": ["scrap {it}", "I voted against {it}", "nobody asked for {it}", "we could do without {it}"],
}
FACTS = [
    "the council discusses {it} on Monday",
    "there is a report on {it}",
    "does anyone have a map of {it}",
    "a survey asks whether {it} are {so}",
    "I have not made up my mind about {it}",
]
OPENINGS = ["", "", "As a parent, ", "After three years here, ", "For what it is worth, ", "Well, "]
ENDINGS = [".", ".", "!", ", if you ask me.", ". See you at the meeting.", ". Lovely weather, at least."]


def opinion(generator, topic, label):
    if label == "none":
        template, so = generator.choice(FACTS), generator.choice(GOOD + BAD)
    else:
        denied = generator.random() < 0.2
        template = generator.choice(DENIALS if denied else JUDGEMENTS + WISHES[label])
        so = generator.choice(GOOD if (label == "favor") != denied else BAD)
    return template.format(it=generator.choice(TOPICS[topic]), so=so)


def stance_row(generator):
    labels = ["favor", "against", "none"]
    (target, other), label = generator.sample(list(TOPICS), 2), generator.choice(labels)
    clauses = [opinion(generator, target, label)]
    # A second opinion, on another topic, means that the target has to be read.
    if generator.random() < 0.25:
        clauses.insert(generator.randrange(2), opinion(generator, other, generator.choice(labels)))
    text = generator.choice(OPENINGS) + ", and ".join(clauses) + generator.choice(ENDINGS)
    return (
        text[0].upper() + text[1:],
        target,
        generator.choice(labels) if generator.random() < NOISE else label,
    )


PLACES = ["Harbour Museum", "Northern Opera", "Maritime Institute", "Riverside Library", "Alder College"]
CITIES = ["Lisbon", "Oslo", "Toronto", "Nairobi", "Kyoto", "Lima"]
STATES = [
    (
        "{place} is open to visitors.",
        "{place} welcomes visitors every day.",
        "{place} has been closed for years.",
    ),
    (
        "{place} made a profit.",
        "{place} earned more than it spent.",
        "{place} lost money and fell into debt.",
    ),
    ("{place} won an award.", "{place} received a prize for its design.", "{place} has never won any prize."),
    ("{place} is growing.", "{place} has doubled its staff.", "{place} has dismissed half of its staff."),
]
ASIDES = ["{place} was founded in {year}.", "{place} stands in {city}.", "{place} has a garden and a cafe."]


def claim_row(generator):
    labels = ["supports", "refutes", "nei"]
    label, (claim, supporting, refuting) = generator.choice(labels), generator.choice(STATES)
    evidence = generator.sample(ASIDES, 2)
    if label != "nei":
        evidence[generator.randrange(2)] = supporting if label == "supports" else refuting
    place, city = generator.choice(PLACES), generator.choice(CITIES)
    year = generator.choice([1888, 1931, 1975])
    return {
        "claim": claim.format(place=f"The {place} of {city}"),
        "evidence": [sentence.format(place=f"The {place}", city=city, year=year) for sentence in evidence],
        "label": generator.choice(labels) if generator.random() < NOISE else label,
    }


def main():
    generator = random.Random(0)
    rows = {row[:2]: row for row in (stance_row(generator) for _ in range(1200))}
    with (EXAMPLES / "synthetic_stance.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([("text", "target", "label"), *rows.values()])
    lines = dict.fromkeys(json.dumps(claim_row(generator)) + "\n" for _ in range(500))
    (EXAMPLES / "synthetic_claims.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
