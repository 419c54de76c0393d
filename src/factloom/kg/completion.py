"""A graph's relations, completed by the rules that are mined from it."""

from collections.abc import Sequence

from factloom.kg.graph import Graph
from factloom.kg.rules import (
    MAX_DEPTH,
    MIN_CONFIDENCE,
    MIN_SUPPORT,
    RelationMatrix,
    Rule,
    RuleMiner,
    is_hierarchical,
)

MIN_STEP_CONFIDENCE = 0.8  # of a rule whose premise may be one step of a hierarchy's chain


def complete_relations(
    graph: Graph, relations: Sequence[int]
) -> tuple[list[RelationMatrix], list[bool]]:
    """Return for each of `relations` a matrix of its listed and its implied triples, and whether it
    holds along the chains of a hierarchy."""
    miner = RuleMiner(graph.triples, graph.entity_count)

    def build_premises(rule: Rule) -> RelationMatrix:
        matrix = miner.build_matrix(rule.premise)
        return matrix.T if rule.is_inverse else matrix

    completed, special_cases, chained = {}, [], set()
    for relation in relations:
        listed, rules = miner.build_matrix(relation), list(miner.mine_rules(relation))
        matrix = sum(map(build_premises, rules), listed).sign()
        if is_hierarchical(listed):
            chained.add(relation)
            step_rules = (rule for rule in rules if rule.confidence >= MIN_STEP_CONFIDENCE)
            steps = sum(map(build_premises, step_rules), listed)
            for _ in range(MAX_DEPTH - 2):
                matrix = (matrix + steps @ matrix).sign()
            special_cases += [(relation, rule.premise) for rule in rules if not rule.is_inverse]
        completed[relation] = matrix
    for hierarchy, relation in special_cases:
        listed = miner.build_matrix(relation)
        if relation in completed and _is_inherited(miner.build_matrix(hierarchy), listed):
            completed[relation] = (completed[relation] + completed[hierarchy] @ listed).sign()
            chained.add(relation)
    return [completed[r] for r in relations], [relation in chained for relation in relations]


def _is_inherited(hierarchy: RelationMatrix, relation: RelationMatrix) -> bool:
    """Return whether a child in `hierarchy` has its parent's value, as a town has its county's
    country."""
    inherited = (hierarchy @ relation).sign()
    agreeing_count = ((inherited * relation).sum(1) > 0).sum()
    testable_count = ((inherited.sum(1) > 0) & (relation.sum(1) > 0)).sum()
    return bool(agreeing_count >= max(MIN_SUPPORT, MIN_CONFIDENCE * testable_count))
