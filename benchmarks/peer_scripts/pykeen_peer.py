"""PyKEEN's side of the `peers` benchmark. It runs in the peer's environment, without factloom.

It trains TransE with our dimension, norm and batch size. Arguments: a directory in OpenKE's
format, and the number of epochs.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import MarginRankingLoss
from pykeen.models import TransE
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

TEST_SAMPLE_SIZE = 1000  # ranking all test triples takes PyKEEN longer than training


def main() -> None:
    directory, epochs = Path(sys.argv[1]), int(sys.argv[2])
    train, valid, test = (  # OpenKE's files have head, tail, relation
        torch.from_numpy(
            np.loadtxt(directory / f"{split}2id.txt.gz", int, skiprows=1)[:, [0, 2, 1]]
        )
        for split in ("train", "valid", "test")
    )
    known = torch.cat([train, valid, test])
    triples = CoreTriplesFactory.create(train, int(known[:, ::2].max()) + 1)
    model = TransE(
        triples_factory=triples, embedding_dim=100, loss=MarginRankingLoss(5), random_seed=0
    )
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=torch.optim.Adam(model.parameters(), 0.005),
        negative_sampler="bernoulli",
    )
    start = time.perf_counter()
    loop.train(triples, num_epochs=epochs, batch_size=4096, use_tqdm=False, pin_memory=False)
    seconds = time.perf_counter() - start
    sample = test[torch.randperm(len(test))[:TEST_SAMPLE_SIZE]]
    ranks = RankBasedEvaluator().evaluate(
        model, sample, batch_size=4, additional_filter_triples=[known], use_tqdm=False
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
    print(json.dumps({"training": seconds, "mrr": ranks.get_metric("mrr"), "peak_gb": peak}))


if __name__ == "__main__":
    main()
