"""Calibration of `probability` from verdicts, by Bayesian logistic regression.

Without verdicts, a fact's logit is the model's. Verdicts fit a shift and a scale of that logit,
both shared and per relation, and the weights of the other facts of the same entity pair, in
either direction.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import linalg, sparse
from scipy.special import expit, logit

from factloom.utils.arrays import Array, find_all_matches, split_by_cost

PROBABILITY_EPSILON = 1e-4  # the minimum distance of a probability or a score from 0 and 1
SCALE_CENTER = -2.0  # the logit that is invariant under a change of scale
MIN_SAME_PAIR_PROBABILITY = 0.02  # for a fact to be a feature of its pair's other facts

# Prior standard deviations. A tuple covers the shift, the scale and the weight of `score`.
SHARED_PRIOR_STD = (1.0, 0.3, 0.15)
RELATION_PRIOR_STD = (0.8, 0.15, 0.1)
SAME_PAIR_PRIOR_STD = 1.2
# Selection by outcome biases only the intercept, as in a case-control study. Picked verdicts
# therefore get a separate intercept with a nearly flat prior, which applies to no other fact.
SELECTION_PRIOR_STD = 20.0

MAX_INFLUENCE = 0.07  # of one verdict on the logits of the probe facts, as a root mean square
PROBE_COUNT = 200  # The probe facts are those nearest to a probability of 0.5.

POSTERIOR_SAMPLES = 200
QUERY_POSTERIOR_SAMPLES = 32  # the number of those samples that `sample_queries` uses
MAX_QUERY_CANDIDATES = 200_000
PRECISION_CHUNK_SIZE = 10_000  # facts
MAX_NEWTON_STEPS = 100
NEWTON_TOLERANCE = 1e-6  # on the largest change of a logit


class Precision(NamedTuple):
    """The estimated precision of a set of facts, with a 90% credible interval."""

    facts: int
    estimate: float
    low: float
    high: float


class _LaplaceApproximation(NamedTuple):
    """The posterior mode, and the curvature there in the dual space of the verdicts."""

    mode: Array  # [weights + 1]; the last element is the selection intercept
    sqrt_curvature: Array  # [verdicts]: the square root of the likelihood's Hessian diagonal
    cholesky: Array  # [verdicts, verdicts], lower triangular


@dataclass(frozen=True)
class Calibration:
    """The posterior over the facts' probabilities, given the `labels` of `judged_rows`."""

    prior_logits: Array  # [facts]: the logits before any verdict
    features: sparse.csr_array  # [facts, weights], scaled so that each prior is a standard normal
    judged_rows: Array  # [verdicts]
    labels: Array  # [verdicts]: 1.0 if accepted, 0.0 if rejected
    seed: int = 0
    likelihood_weights: Array | float = 1.0  # [verdicts]
    is_picked: Array | bool = False  # [verdicts]: whether a user selected the judged fact

    @classmethod
    def from_facts(
        cls, facts: pa.Table, judged_rows: Array, labels: Array, seed: int = 0
    ) -> "Calibration":
        prior_logits = _compute_logits(facts["probability"])
        features = _build_features(facts, prior_logits, _compute_logits(facts["score"]))
        return cls(prior_logits, features, judged_rows, labels, seed)

    @cached_property
    def probability(self) -> Array:
        """The probabilities [facts] at the posterior mode. That of a judged fact is its label."""
        probability = expit(self.prior_logits + self.features @ self._posterior.mode[:-1])
        probability[self.judged_rows] = self.labels
        return probability

    def limit_influence(self) -> "Calibration":
        """Return a copy that downweights each verdict whose influence exceeds `MAX_INFLUENCE`.

        This is one step of bounded-influence regression, based on the derivative of the mode
        with respect to each likelihood weight.
        """
        if not len(self.judged_rows):
            return self
        mode, sqrt_curvature, cholesky = self._posterior
        design, row_scales = self._design_matrix, sqrt_curvature[:, None]
        logits = self.prior_logits + self.features @ mode[:-1]
        probe_count = min(PROBE_COUNT, len(logits))
        probes = self.features[np.argpartition(np.abs(logits), probe_count - 1)[:probe_count]]
        covariance = (design[:, :-1] @ probes.T).toarray()  # [verdicts, probes], under the prior
        solution = row_scales * linalg.cho_solve((cholesky, True), row_scales * covariance)
        covariance -= design @ (design.T @ solution)  # now under the posterior
        fitted = expit(self.prior_logits[self.judged_rows] + design @ mode)
        residuals = self.likelihood_weights * np.abs(self.labels - fitted)
        influence_ratios = residuals * np.sqrt((covariance**2).mean(1)) / MAX_INFLUENCE
        if influence_ratios.max() <= 1:
            return self
        weights = self.likelihood_weights / influence_ratios.clip(min=1)
        return replace(self, likelihood_weights=weights)

    def sample_queries(self, count: int, is_eligible: Array) -> Array:
        """Sample up to `count` unjudged rows of the mask `is_eligible`, without replacement.

        A row's weight grows with the posterior mean and variance of its probability. Sampling,
        unlike taking the top of a ranking, spreads the queries over the relations.
        """
        rng = np.random.default_rng([self.seed, len(self.judged_rows)])
        rows = np.flatnonzero(is_eligible)
        rows = rows[~np.isin(rows, self.judged_rows)]
        # The long tail of improbable facts does not justify the cost of posterior samples.
        order = np.argsort(-self.probability[rows], kind="stable")
        rows = rows[order[: max(MAX_QUERY_CANDIDATES, count)]]
        samples = self._sample_probabilities(rows, QUERY_POSTERIOR_SAMPLES)
        weights = (samples.var(1) * samples.mean(1)) ** 3
        return rows[np.argsort(rng.exponential(size=len(rows)) / (weights + 1e-200))[:count]]

    def estimate_precision(self, rows: Array) -> Precision:
        """Estimate the fraction of the facts in `rows` that are true, by posterior simulation."""
        rng, true_counts = np.random.default_rng(self.seed), np.zeros(POSTERIOR_SAMPLES)
        unjudged_rows = np.setdiff1d(rows, self.judged_rows)
        for chunk in split_by_cost(np.ones(len(unjudged_rows)), PRECISION_CHUNK_SIZE):
            samples = self._sample_probabilities(unjudged_rows[chunk], POSTERIOR_SAMPLES)
            true_counts += (rng.random(samples.shape) < samples).sum(0)
        accepted_count = self.labels[np.isin(self.judged_rows, rows)].sum()
        precisions = (true_counts + accepted_count) / len(rows)
        low, high = np.quantile(precisions, [0.05, 0.95]).tolist()
        return Precision(len(rows), float(precisions.mean()), low, high)

    def truncate_at_precision(self, ranked_rows: Array, min_precision: float) -> Array:
        """Return the longest prefix of `ranked_rows` whose estimate reaches `min_precision`."""
        # The mode is more confident than the posterior, so its prefix length bounds the search.
        lengths = np.arange(1, len(ranked_rows) + 1)
        expected_true_counts = self.probability[ranked_rows].cumsum()
        length_at_mode = int((expected_true_counts >= min_precision * lengths).sum())
        low, high = 0, min(len(ranked_rows), 2 * length_at_mode)
        while low < high:
            middle = (low + high + 1) // 2
            if self.estimate_precision(ranked_rows[:middle]).estimate >= min_precision:
                low = middle
            else:
                high = middle - 1
        return ranked_rows[:low]

    def _sample_probabilities(self, rows: Array, sample_count: int) -> Array:
        """Return the probabilities [rows, sample_count] under the first posterior samples."""
        weights = self._weight_samples[:, :sample_count]
        return expit(self.prior_logits[rows, None] + self.features[rows] @ weights)

    @cached_property
    def _design_matrix(self) -> sparse.csr_array:
        """The features of the judged rows, with a last column for the selection intercept."""
        is_picked = np.broadcast_to(self.is_picked, len(self.judged_rows))
        selection = sparse.csr_array(SELECTION_PRIOR_STD * is_picked[:, None])
        return sparse.hstack([self.features[self.judged_rows], selection], "csr")

    @cached_property
    def _posterior(self) -> _LaplaceApproximation:
        """The Laplace approximation, from damped Newton steps in the dual space."""
        design, offsets = self._design_matrix, self.prior_logits[self.judged_rows]
        kernel, dual = (design @ design.T).toarray(), np.zeros(len(offsets))
        for _ in range(MAX_NEWTON_STEPS):
            shifts = kernel @ dual
            fitted = expit(offsets + shifts)
            sqrt_curvature = np.sqrt(self.likelihood_weights * fitted * (1 - fitted))
            cholesky = linalg.cholesky(
                np.eye(len(fitted)) + sqrt_curvature[:, None] * kernel * sqrt_curvature, lower=True
            )
            target = sqrt_curvature**2 * shifts + self.likelihood_weights * (self.labels - fitted)
            solution = linalg.cho_solve((cholesky, True), sqrt_curvature * (kernel @ target))
            step = target - sqrt_curvature * solution - dual
            max_change = np.abs(kernel @ step).max(initial=0)
            if max_change < NEWTON_TOLERANCE:
                break
            dual += step / max(1, max_change / 2)
        return _LaplaceApproximation(design.T @ dual, sqrt_curvature, cholesky)

    @cached_property
    def _weight_samples(self) -> Array:
        """Posterior samples [weights, POSTERIOR_SAMPLES]: prior samples conditioned on the data."""
        mode, sqrt_curvature, cholesky = self._posterior
        rng = np.random.default_rng(self.seed)
        design = sparse.diags_array(sqrt_curvature) @ self._design_matrix
        prior_samples = rng.standard_normal((len(mode), POSTERIOR_SAMPLES))
        noise = rng.standard_normal((len(sqrt_curvature), POSTERIOR_SAMPLES))
        correction = design.T @ linalg.cho_solve((cholesky, True), design @ prior_samples + noise)
        return (mode[:, None] + prior_samples - correction)[:-1]


def _compute_logits(probabilities: pa.ChunkedArray) -> Array:
    return logit(probabilities.to_numpy().clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON))


def _encode_as_integers(*columns: pa.ChunkedArray) -> Array:
    """Return integer ids [columns, rows] from one dictionary over the values of all `columns`."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.chunked_array(chunks, columns[0].type).combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy().reshape(len(columns), -1)


def _build_features(facts: pa.Table, prior_logits: Array, score_logits: Array) -> sparse.csr_array:
    """Return the feature matrix [facts, weights], without the columns that no fact uses."""
    fact_count, probability = len(facts), expit(prior_logits)
    [relations] = _encode_as_integers(facts["relation"])
    heads, tails = _encode_as_integers(facts["head"], facts["tail"])
    relation_count = int(relations.max(initial=0)) + 1

    # The three basis features occur in the shared block 0, and in the block of the fact's relation.
    basis = np.column_stack(
        [np.ones(fact_count), prior_logits - SCALE_CENTER, score_logits - prior_logits]
    )
    blocks = np.column_stack([np.zeros_like(relations), 1 + relations])
    rows = [np.repeat(np.arange(fact_count), 6)]
    columns = [(3 * blocks[..., None] + np.arange(3)).ravel()]
    values = [np.hstack([basis * SHARED_PRIOR_STD, basis * RELATION_PRIOR_STD]).ravel()]

    # Another fact of the same pair has one column for each (relation, direction, other relation).
    forward_keys = heads.astype(np.int64) << 32 | tails
    reverse_keys = tails.astype(np.int64) << 32 | heads
    probable_rows = np.flatnonzero(probability >= MIN_SAME_PAIR_PROBABILITY)
    probable_rows = probable_rows[np.argsort(forward_keys[probable_rows], kind="stable")]
    for direction, keys in enumerate((forward_keys, reverse_keys)):
        fact_rows, match_indices = find_all_matches(forward_keys[probable_rows], keys)
        is_distinct = probable_rows[match_indices] != fact_rows
        fact_rows, other_rows = fact_rows[is_distinct], probable_rows[match_indices[is_distinct]]
        directed_relations = relations[fact_rows].astype(np.int64) * 2 + direction
        feature_ids = directed_relations * relation_count + relations[other_rows]
        rows.append(fact_rows)
        columns.append(3 * (1 + relation_count) + feature_ids)
        values.append(SAME_PAIR_PRIOR_STD * np.sqrt(probability[other_rows]))

    used_columns, column_indices = np.unique(np.concatenate(columns), return_inverse=True)
    entries = np.concatenate(values), (np.concatenate(rows), column_indices)
    return sparse.csr_array(entries, (fact_count, len(used_columns)))
