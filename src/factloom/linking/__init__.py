"""Entity linking: mention detection, disambiguation and coreference against a graph's names."""
