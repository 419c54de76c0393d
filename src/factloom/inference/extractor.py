"""Extraction from a batch of short texts, each processed independently of the others."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.config.schema import FACT_THRESHOLD
from factloom.errors import FactloomError
from factloom.inference.document.facts import build_document_facts
from factloom.inference.document.observations import find_observations
from factloom.inference.predictor import Predictor
from factloom.inference.stages import extract_new_facts, link_documents
from factloom.io.corpus import Document
from factloom.io.verdict_sheets import drop_facts
from factloom.model.model import Model
from factloom.supervision.pairs import build_sentence_bags


class Extractor:
    """Extracts facts with a loaded model, with little overhead per call."""

    def __init__(self, model: Model):
        self.model, self._predictor = model, Predictor(model)

    def extract(self, texts: Sequence[str], threshold: float = FACT_THRESHOLD) -> list[pa.Table]:
        """Return each text's new facts, best first, except those rejected in the model's run.

        The `document` of a fact's evidence is the text's index in `texts`.
        """
        if not 0 <= threshold <= 1:
            raise FactloomError(f"threshold is {threshold}. Give a number from 0 to 1.")
        if isinstance(texts, str):  # each character would be treated as a text
            raise FactloomError("texts is a string. Give a list of texts, such as [text].")
        facts = drop_facts(self._extract_facts(texts, threshold), self.model.read_rejected())
        documents = pc.struct_field(pc.list_element(facts["evidence"], 0), "document")
        text_indices = documents.cast(pa.int64()).to_numpy()
        order = np.argsort(text_indices, kind="stable")
        offsets = np.searchsorted(text_indices[order], range(len(texts) + 1))
        facts = facts.take(order)
        return [facts[start:end] for start, end in pairwise(offsets)]

    def _extract_facts(self, texts: Sequence[str], threshold: float) -> pa.Table:
        """Return the facts of all `texts`, none of which is evidence for another."""
        model = self.model
        documents = (Document(str(index), text) for index, text in enumerate(texts))
        [batch] = link_documents(model, documents, independent=True).batches
        if not model.document_model:
            bags = build_sentence_bags(batch, model.config.alignment)
            bags = bags.select_bags(np.arange(len(bags)))
            return extract_new_facts(self._predictor, bags, threshold)
        window_tokens = model.config.documents.window
        observations = find_observations(batch, model.document_model, model.graph, window_tokens)
        return build_document_facts(self._predictor, [(observations, batch)], None, threshold)
