"""OpenNRE's side of the `peers` benchmark. It runs in the peer's environment, without factloom.

Arguments: the task (metrics, pcnn, or any other for the transformer), a directory of bags, and the
transformer's name. It prints the seconds of each stage as JSON.
"""

import json
import re
import resource
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import opennre
import torch
from opennre.framework.data_loader import BagREDataset, BagRELoader

np.int, np.float = int, float  # OpenNRE predates NumPy 1.24
TOKEN = re.compile(r"\w+|\S")


def tokenize_file(path: Path) -> Path:
    """Write a tokenized copy of `path`, as OpenNRE's word encoders need. This is not timed."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        text = row.pop("text")
        row["token"] = TOKEN.findall(text.lower())
        for side in "ht":
            row[side]["pos"] = [len(TOKEN.findall(text[:offset])) for offset in row[side]["pos"]]
    tokenized_path = path.with_suffix(".tokens")
    tokenized_path.write_text("".join(repr(row) + "\n" for row in rows))
    return tokenized_path


def main() -> None:
    task, directory, transformer = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    relations = json.loads((directory / "rel2id.json").read_bytes())
    train, test = directory / "train.jsonl", directory / "test.jsonl"
    if task == "metrics":
        dataset = BagREDataset(test, relations, None, entpair_as_bag=True)
        scores = iter(np.random.default_rng(0).random(len(dataset) * len(relations)))
        candidates = [
            {"entpair": pair, "relation": relation, "score": next(scores)}
            for pair in dataset.bag_name
            for relation in relations
            if relation != "NA"
        ]
        times = {"metrics": time_call(lambda: dataset.eval(candidates))}
    else:
        if task == "pcnn":
            counts = Counter(TOKEN.findall(train.read_text().lower()))
            words = ["[PAD]", "[UNK]", *(word for word, count in counts.items() if count >= 3)]
            word_ids = {word: index for index, word in enumerate(words)}
            encoder = opennre.encoder.PCNNEncoder(word_ids, dropout=0.5)
            train, test, batch_size = tokenize_file(train), tokenize_file(test), 160
        else:
            encoder, batch_size = opennre.encoder.BERTEncoder(128, transformer), 16
            encoder.hidden_size = encoder.bert.config.hidden_size
        model = opennre.model.BagAttention(encoder, len(relations), relations)
        trainer = opennre.framework.BagRE(
            model, train, None, None, None, batch_size, 1, 1e-4, opt="adam"
        )
        # Exclude the metrics from the training time and the scoring time.
        BagREDataset.eval = lambda *_: {"auc": 0, "max_micro_f1": 0}
        score, trainer.eval_model, trainer.val_loader = trainer.eval_model, BagREDataset.eval, None
        loader = BagRELoader(
            test, relations, encoder.tokenize, batch_size, False, entpair_as_bag=True
        )
        times = {
            "training": time_call(trainer.train_model),
            "scoring": time_call(lambda: score(loader)),
        }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
    print(json.dumps(times | {"peak_gb": peak, "threads": torch.get_num_threads()}))


def time_call(function) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
