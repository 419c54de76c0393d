"""Agreement of factloom's metrics with OpenNRE's, on the same scores."""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

import factloom

PEER_SCRIPT = """
import json, sys
import numpy as np
np.int, np.float = int, float
from opennre.framework.data_loader import BagREDataset
bags, relations, scores = sys.argv[1:]
dataset = BagREDataset(bags, json.load(open(relations)), None, entpair_as_bag=True)
rows = map(json.loads, open(scores))
metrics = dataset.eval([{"entpair": (row["head"], row["tail"]), **row} for row in rows])
print(json.dumps({name: float(value) for name, value in metrics.items() if np.isscalar(value)}))
"""


def compare_metrics(data: Path, model: Path, /, *, peer: str) -> None:
    """Evaluate one model's test scores with factloom and with OpenNRE.

    Parameters
    ----------
    data
        The directory with wiki-bags/.
    model
        A model trained on wiki-bags.
    peer
        A Python interpreter that has open-nre==0.1.1 and six.
    """
    test, loaded_model = data / "wiki-bags/test.jsonl.gz", factloom.load(model)
    with tempfile.TemporaryDirectory() as directory:
        bags, scores = Path(directory, "test.txt"), Path(directory, "scores.jsonl")
        bags.write_bytes(gzip.decompress(test.read_bytes()))
        factloom.predict(loaded_model, test, scores)
        command = [peer, "-c", PEER_SCRIPT, bags, test.with_name("rel2id.json"), scores]
        peer_metrics = json.loads(subprocess.check_output(command).splitlines()[-1])
    metrics = factloom.evaluate(loaded_model, test)
    nyt10m_metrics = factloom.evaluate(loaded_model, test, protocol="nyt10m")
    metrics |= nyt10m_metrics["at_half"] | {
        "max_micro_f1": metrics["max_f1"],
        "max_macro_f1": nyt10m_metrics["at_best_on_test"]["macro_f1"],
    }
    for name in sorted(metrics.keys() & peer_metrics.keys()):
        print(f"{name:14}  factloom {metrics[name]:.6f}  OpenNRE {peer_metrics[name]:.6f}")
