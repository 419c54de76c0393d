"""Loading of spaCy pipelines, and named-entity recognition with them."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from factloom.errors import FactloomError, import_extra
from factloom.utils.arrays import Array
from factloom.utils.progress import track_progress

# These NER labels denote literal values, not entities.
VALUE_LABELS = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}
POSSESSIVE_SUFFIXES = ("'s", "’s", "'")
TEXT_CHUNK_SIZE = 512


@cache
def load_pipeline(pipeline: str, component: str, setting: str) -> Any:
    """Load `pipeline`, which must contain `component`. Errors name the settings key `setting`."""
    try:
        nlp = import_extra("spacy", "parses").load(pipeline, exclude=["lemmatizer"])
    except OSError:
        fix = f"Install it with `python -m spacy download {pipeline}`, or set {setting}."
        raise FactloomError(f"spaCy has no pipeline {pipeline!r}. {fix}") from None
    if component not in nlp.pipe_names:
        raise FactloomError(
            f"The spaCy pipeline {pipeline!r} has no {component} component. "
            f"Set {setting} to a pipeline that has one."
        )
    return nlp


def load_ner_pipeline(pipeline: str) -> Any:
    return load_pipeline(pipeline, "ner", "alignment.ner")


def recognize_entities(nlp: Any, texts: pa.ChunkedArray) -> Array:
    """Return the spans [n, 3] (text index, start, end) of the entities in `texts`.

    A span excludes a leading "the" or punctuation mark, and a possessive suffix.
    """
    spans = []
    disabled = [name for name in ("parser", "tagger", "morphologizer") if name in nlp.pipe_names]
    for offset in track_progress(range(0, len(texts), TEXT_CHUNK_SIZE), "Recognizing entities"):
        chunk = texts[offset : offset + TEXT_CHUNK_SIZE].to_pylist()
        for text_index, document in enumerate(nlp.pipe(chunk, disable=disabled), offset):
            for entity in document.ents:
                start = int(entity[0].lower_ == "the" or entity[0].is_punct)
                name = entity[start : len(entity) - (entity[-1].text in POSSESSIVE_SUFFIXES)]
                if entity.label_ not in VALUE_LABELS and any(map(str.isalpha, name.text)):
                    spans.append((text_index, name.start_char, name.end_char))
    return np.array(spans, int).reshape(-1, 3)
