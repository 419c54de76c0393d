"""Model-written biographies, whose facts span sentences, with a graph of most of those facts."""

import random
from itertools import product

from tests.support.factories import write_jsonl, write_triples

DOCUMENT_CONFIG = {
    "model": "fast",
    "network": {"width": 16, "clues": 1024},
    "words": {"width": 16},
    "encoder": {"width": 16},
    "training": {"learning_rate": 0.01, "cross_fit": False},
    "documents": {"width": 32, "layers": 1, "window": 64},
}
SYLLABLES = ["ba", "do", "ke", "li", "mo", "nu", "ra", "si", "tu", "ve"]
NAMES = ["".join(parts).title() for parts in product(SYLLABLES, repeat=3)]
TOWNS = [f"{name}ton" for name in NAMES[:20]]
COMPANIES = [f"{name}tek" for name in NAMES[20:35]]


class BiographyDataset:
    """`withheld` are the stated facts that the graph lacks, although it has their entities."""

    def __init__(self, directory, people=160):
        rng = random.Random(0)
        self.triples, self.withheld, self.texts = [], [], []
        entities = [{"id": town, "types": ["town"]} for town in TOWNS]
        entities += [{"id": company, "types": ["company"]} for company in COMPANIES]
        for index in range(people):
            person = " ".join(rng.sample(NAMES[35:], 2))
            (town, visited), company = rng.sample(TOWNS, 2), rng.choice(COMPANIES)
            year, other_year = rng.sample(range(1900, 2000), 2)
            sentences = [
                f"She was born in {town} in {year}.",
                f"She works for {company}.",
                f"In {other_year} she visited {visited}.",
            ]
            rng.shuffle(sentences)
            if index % 2:
                sentences = [sentence.replace("She", person) for sentence in sentences]
            self.texts.append(" ".join([f"{person} is a painter.", *sentences]))
            facts = [(person, "born_in", town), (person, "works_for", company)]
            facts.append((person, "birth_date", str(year)))
            (self.withheld if index % 8 == 0 else self.triples).extend(facts)
            entities.append({"id": person, "types": ["person"]})
        self.kg = directory / "kg"
        write_triples(self.kg / "triples.tsv", self.triples)
        write_jsonl(self.kg / "entities.jsonl", entities)
        documents = [{"id": f"d{index}", "text": text} for index, text in enumerate(self.texts)]
        self.corpus = write_jsonl(directory / "corpus.jsonl", documents)
