"""Dependency parsing with spaCy, and the cache of parses."""

from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest

from factloom.errors import FactloomError
from factloom.text.parser import DependencyTokenizer
from factloom.text.vocabulary import Vocabulary

VOCABULARY = Vocabulary(["", "ann", "left", "u"])
TEXTS = pa.chunked_array([["Ann left the U.S. early. It rained.", "Ann left."]])


@pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs spaCy's en_core_web_sm")
def test_dependency_tokenizer_gives_one_tree_per_text_and_caches_it(monkeypatch):
    tokenizer = DependencyTokenizer(VOCABULARY, "en_core_web_sm")
    tokens = tokenizer.tokenize_texts(TEXTS)
    assert tokens.ids[:4].tolist() == [1, 2, 0, 3]
    roots = np.flatnonzero(tokens.syntax[:, 2] == 0)
    assert tokens.start[roots].tolist() == [4, 40]  # "left", in each text
    assert tokens.syntax[0, 2] == 1  # its subject
    monkeypatch.delattr("spacy.language.Language.pipe")
    assert all(map(np.array_equal, tokenizer.tokenize_texts(TEXTS), tokens))


def test_dependency_tokenizer_missing_pipeline_names_download_command():
    with pytest.raises(FactloomError, match="spacy download no_such_pipeline"):
        DependencyTokenizer(VOCABULARY, "no_such_pipeline").tokenize_texts(TEXTS)
