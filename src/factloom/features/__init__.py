"""The graph features of entity pairs, computed without the edges between a pair's two entities.

This package is the only path from the graph to a network, so it implements the leak guard:

1. The triples and types of held-out pairs are removed before anything else is computed.
2. So are those of statement nodes, which restate a fact as a path.
3. The embedding is trained without the edges of any pair of the dataset.
4. A pair's vectors, types, paths and context each skip that pair's edges, in both directions.
"""
