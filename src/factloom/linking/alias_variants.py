"""Variants of the graph's names, which texts use and graphs seldom list."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.affixes import LEGAL_FORMS

# Flags of a variant. A name as the graph spells it has none.
SHORTENED, INVERTED, WITHOUT_INITIAL, ABBREVIATED = (1 << bit for bit in range(4))
NAME_SCHEMA = pa.schema(
    {
        "entity": pa.int64(),
        "spelling": pa.large_string(),
        "is_main_name": pa.bool_(),
        "variant_flags": pa.uint8(),
    }
)

# A period may follow each letter, as in "S.p.A.".
LEGAL_FORM = "|".join(
    r"\.?".join(form) for form in sorted({*LEGAL_FORMS, *map(str.upper, LEGAL_FORMS)})
)
PROPER_WORD = r"\p{Lu}[\pL'’-]+"
# Each rule is (flag, pattern, replacement). It also applies to the results of the rules before it.
RULES = [
    (SHORTENED, r"^([^()]+) \([^()]+\)$", r"\1"),  # "Mercury (planet)"
    (
        SHORTENED,
        rf"^((?:.*? )??\S*[\p{{Lu}}\d]\S*?)(?: &| and)?(?:,? (?:{LEGAL_FORM})\.?)+$",
        r"\1",
    ),
    (SHORTENED, r"^([^,]+ [^,]+?),? [JS]r\.?$", r"\1"),
    (INVERTED, r"^([^,]+), ([^,]+), ([^,]+)$", r"\3 \2 \1"),  # "Leukemia, Myeloid, Acute"
    (INVERTED, r"^([^,]+), ([^,]+)$", r"\2 \1"),  # "Curie, Marie"
    (WITHOUT_INITIAL, rf"^({PROPER_WORD}) (?:\p{{Lu}}\. ?)+ ({PROPER_WORD})$", r"\1 \2"),
    (ABBREVIATED, r"^([A-Z])[a-z]{3,} ([a-z]{3,})$", r"\1. \2"),  # "Escherichia coli"
]
PREFILTER = rf"[(,.]| (?:{LEGAL_FORM}|[JS]r)$|^[A-Z][a-z]+ [a-z]+$"  # every rule implies it


def list_names(entities: pa.Table) -> pa.Table:
    """Return the names, aliases and variants of a graph's `entities`, in `NAME_SCHEMA`.

    The rows are sorted by entity. An entity's main name is first, and its variants are last.
    """
    main_names, aliases = entities["name"].combine_chunks(), entities["aliases"].combine_chunks()
    named = np.flatnonzero(main_names.is_valid().to_numpy(False))
    entity_indices = np.concatenate([named, pc.list_parent_indices(aliases).to_numpy()])
    spellings = pa.chunked_array([main_names.drop_null(), pc.list_flatten(aliases)])
    is_main = np.arange(len(spellings)) < len(named)
    columns = [entity_indices, spellings, is_main, np.zeros(len(spellings), np.uint8)]
    names = pa.table(columns, schema=NAME_SCHEMA)
    sources = names.filter(pc.match_substring_regex(names["spelling"], PREFILTER))
    source_count = len(sources)

    # "Sudbury, Ontario" is qualified, and not inverted, if the graph also names "Ontario".
    qualified = sources.filter(pc.match_substring(sources["spelling"], ", "))
    qualifiers = pc.replace_substring_regex(qualified["spelling"], "^[^,]+, ([^,]+).*", r"\1")
    qualified = qualified.filter(pc.is_in(qualifiers, names["spelling"].combine_chunks()))
    heads = _apply_rule(qualified, SHORTENED, rf"^((?:{PROPER_WORD} ?)+), \p{{Lu}}.*$", r"\1")
    for rule in RULES:
        sources = pa.concat_tables([sources, _apply_rule(sources, *rule)])
    names = pa.concat_tables([names, sources[source_count:], heads])
    return names.take(np.argsort(names["entity"].to_numpy(), kind="stable"))


def _apply_rule(names: pa.Table, flag: int, pattern: str, replacement: str) -> pa.Table:
    """Return the variants of the `names` that match `pattern`."""
    names = names.filter(pc.match_substring_regex(names["spelling"], pattern))
    spellings = pc.replace_substring_regex(names["spelling"], pattern, replacement)
    flags = names["variant_flags"].to_numpy() | flag
    return pa.table([names["entity"], spellings, names["is_main_name"], flags], schema=NAME_SCHEMA)
