"""The named models. Each preset overrides the schema's defaults, which are those of ER-HG."""

from typing import Any


def _build_cnn_preset(head: str, encoder: str = "pcnn", **network: Any) -> dict[str, Any]:
    """Use OpenNRE's sizes: 50 word dimensions, 230 filters, 128 tokens, dropout 0.5, batch 160."""
    return {
        "words": {"width": 50, "reach": 64},
        "encoder": {"kind": encoder, "width": 230},
        "network": {"head": head, "dropout": 0.5, **network},
        "embedding": {"method": "transe"},
        "training": {"word_rate": 0.5},
    }


_PROBABILITY_WEIGHTS = {"doubt": 0.2, "distance": 0.25, "direction": 0.2}

MODELS: dict[str, dict[str, Any]] = {
    "default": {
        "words": {"whole": 96, "reach": 24},
        "encoder": {"kind": "shared", "width": 256},
        "background": {"max_edges": 64},
        "network": {
            "head": "fusion",
            "width": 192,
            "committee": 2,
            "blind_share": 0.4,
            "dropout": 0.1,
        },
        "training": {
            "batch_size": 320,
            "transformer_rate": 0.15,
            "decoys": 0.4,
            "adjectives": True,
            "graph_facts": 6,
            "complete_labels": True,
            "cross_fit": "small",
        },
        "alignment": {"new_entities": True},
        "documents": {"enabled": True},
        "probability": _PROBABILITY_WEIGHTS,
    },
    "fast": {
        "words": {"width": 50},
        "encoder": {"kind": "pcnn", "width": 128},
        "background": {"max_edges": 64},
        "network": {"head": "fusion", "width": 192},
        "training": {
            "word_rate": 0.5,
            "decoys": 0.4,
            "adjectives": True,
            "graph_facts": 2,
            "complete_labels": True,
            "name_dropout": 0.3,
            "support_trains_encoder": True,
        },
        "alignment": {"new_entities": True},
        "documents": {"enabled": True, "max_tokens": 1_500_000},
        "probability": _PROBABILITY_WEIGHTS,
    },
    "er-hg": {},
    "hg": {"network": {"edge_reasoning": False}},
    "background-att": {"network": {"edge_reasoning": False, "layers": 0}},
    "keatt": _build_cnn_preset("keatt"),
    "apcnn": _build_cnn_preset("apcnn", score="concat"),
    "cnn": _build_cnn_preset("sentence", "cnn"),
    "pcnn-one": _build_cnn_preset("one"),
    "pcnn-att": _build_cnn_preset("att"),
    "gcn-pdt": {
        "encoder": {"kind": "gcn", "width": 200},
        "network": {"head": "att", "dropout": 0.5},
        "training": {"word_rate": 0.5},
    },
    "ra-bag-att": _build_cnn_preset("relation-aware"),
    "katt": _build_cnn_preset("katt"),
    "tohre": _build_cnn_preset("tohre") | {"encoder": {"kind": "pcnn", "width": 300}},
    "pare": {
        "words": {"reach": 10},
        "encoder": {"kind": "passage"},
        "network": {"head": "pare"},
        "training": {
            "epochs": 2,
            "batch_size": 32,
            "learning_rate": 0.001,
            "transformer_rate": 0.1,
        },
    },
}


def build_document_preset(name: str) -> dict[str, Any]:
    """Return the preset `name` for a job that trains a document model.

    The bag classifier then only rescores facts, and is worth neither a transformer nor, on a large
    corpus, a second network.
    """
    if not MODELS[name].get("documents", {}).get("enabled"):
        return MODELS[name]
    training = MODELS["fast"]["training"] | {"cross_fit": "small"}
    return MODELS["fast"] | {"training": training, "documents": MODELS[name]["documents"]}
