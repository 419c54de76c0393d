"""The knowledge graph as arrays, with path search, rule mining and embeddings."""
