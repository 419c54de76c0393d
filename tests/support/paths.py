"""Reference implementations of arcs and two-hop paths, in plain loops."""

from collections import Counter


def list_arcs(graph):
    """Return (source, relation, target) of each triple and its inverse, without self-loops."""
    relation_count = len(graph.relations)
    triples = [(h, r, t) for h, r, t in graph.triples.tolist() if h != t]
    return triples + [(t, r + relation_count, h) for h, r, t in triples]


def enumerate_paths(arcs, head, tail):
    """Return {(first, middle, second): resource} from `head` to `tail`, as PCRA defines it."""
    fanout = Counter((source, relation) for source, relation, _ in arcs)
    return {
        (first, middle, second): 1 / (fanout[head, first] * fanout[middle, second])
        for source, first, middle in arcs
        for second_source, second, target in arcs
        if (source, second_source, target) == (head, middle, tail) and head != tail
    }
