"""Classification metrics as NYT-H and NYT10m define them. A ratio of 0/0 evaluates to 0."""

import numpy as np

from factloom.metrics.ranking import LabeledScores, Metrics
from factloom.utils.arrays import Array


def compute_macro_metrics(predicted: Array, gold: Array) -> Metrics:
    """Return precision, recall and F1 of two [items, relations] masks, averaged over relations."""
    true_positives = (predicted & gold).sum(0)
    predicted_counts, gold_counts = predicted.sum(0), gold.sum(0)
    ratios = {
        "macro_precision": true_positives / predicted_counts.clip(min=1),
        "macro_recall": true_positives / gold_counts.clip(min=1),
        "macro_f1": 2 * true_positives / (predicted_counts + gold_counts).clip(min=1),
    }
    return {name: float(values.mean()) for name, values in ratios.items()}


def compute_nyt_h_metrics(
    predicted: Array, distant_labels: Array, is_confirmed: Array, is_annotated: Array
) -> Metrics:
    """Return the macro metrics under NYT-H's two ground truths.

    DSGT takes `distant_labels` as gold. MAGT evaluates each annotated item only on its distant
    label, and takes the annotation `is_confirmed` as gold. `predicted` and `distant_labels` are
    masks [items, relations]; `is_confirmed` and `is_annotated` are masks [items].
    """
    is_evaluated = distant_labels & is_annotated[:, None]
    magt = compute_macro_metrics(predicted & is_evaluated, is_evaluated & is_confirmed[:, None])
    return {
        "dsgt": compute_macro_metrics(predicted, distant_labels),
        "magt": magt if is_annotated.any() else dict.fromkeys(magt),
    }


def find_best_threshold(labeled_scores: LabeledScores) -> float:
    """Return the inclusive score threshold that maximizes micro F1, or 0.5 without positives."""
    ranking = labeled_scores.ranking
    if not len(ranking.ranks):
        return 0.5
    best_rank = ranking.ranks[ranking.f1_scores.argmax()]
    return float(np.sort(labeled_scores.scores, axis=None)[-best_rank])


def compute_threshold_metrics(labeled_scores: LabeledScores, threshold: float) -> Metrics:
    """Return the micro and macro F1 of predicting every score of at least `threshold`."""
    predicted, gold = labeled_scores.scores >= threshold, labeled_scores.labels
    true_positives = (predicted & gold).sum()
    denominator = predicted.sum() + labeled_scores.ranking.fact_count
    return {
        "micro_f1": float(2 * true_positives / max(1, denominator)),
        "macro_f1": compute_macro_metrics(predicted, gold)["macro_f1"],
        "threshold": threshold,
    }
