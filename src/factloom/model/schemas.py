"""The keys under which a model's records and weights are stored. Released keys never change."""

from factloom.features.entity_vectors import EntityEmbeddings
from factloom.io.array_store import RecordSchema, Schemas
from factloom.kg.graph import Adjacency, Graph
from factloom.kg.role_model import RoleModel
from factloom.linking.alias_table import AliasTable
from factloom.linking.classifier import SparseClassifier
from factloom.linking.demonyms import DemonymTable
from factloom.linking.disambiguation import AliasStatistics
from factloom.linking.entity_model import EntityModel
from factloom.linking.frequent_links import FrequentLinks
from factloom.linking.matcher import PhraseMatcher
from factloom.linking.type_classes import TypeClasses
from factloom.linking.type_model import TypeModel
from factloom.linking.word_classes import WordClassifier
from factloom.model.document_model import RelationProfiles
from factloom.utils.arrays import RaggedArray

# Increment this when a derived value or the alias table is computed differently. Models with
# another version then recompute theirs.
INDEX_VERSION = 3


def _map_keys(*unchanged: str, **renamed: str) -> dict[str, str]:
    return {key: key for key in unchanged} | renamed


def _build_schemas(**records: tuple[type, str]) -> Schemas:
    """Each keyword is a stored name. Its value is the class and its space-separated keys."""
    return {
        record_class: RecordSchema(name, _map_keys(*keys.split()))
        for name, (record_class, keys) in records.items()
    }


RECORD_SCHEMAS: Schemas = {
    RaggedArray: RecordSchema("Ragged", _map_keys("offsets", "values")),
    Adjacency: RecordSchema(
        "Arcs",
        _map_keys("offsets", "target", "relation", "codes"),
        _map_keys("degree", _sieve="_bloom_filter"),
    ),
    Graph: RecordSchema(
        "Graph",
        _map_keys("entities", "relations", "triples", "types", "literals", keys="entity_hashes"),
        _map_keys(
            "relation_ids",
            "_type_codes",
            _type_relations="type_relations",
            arc_keys="arc_relation_hashes",
            arcs="adjacency",
            types_of="entity_types",
            profiles="relation_counts",
            _profile_codes="_relation_count_codes",
            _key_order="_hash_order",
            _sorted_keys="_sorted_hashes",
        ),
    ),
    EntityEmbeddings: RecordSchema("Anchors", _map_keys("entities", "relations")),
    DemonymTable: RecordSchema(
        "Adjectives", _map_keys(words="word_hashes", entities="entity_hashes")
    ),
    AliasStatistics: RecordSchema(
        "Usage",
        _map_keys(
            "case_balance",
            "counts",
            words="word_hashes",
            senses="candidate_hashes",
            any_case="ignores_case",
            adjectives="demonyms",
        ),
    ),
    **_build_schemas(
        EntityModel=(EntityModel, "words boundaries frequent_links types has_proper_names"),
        WordClassifier=(WordClassifier, "word_hashes case_counts initial_classifier"),
        SparseClassifier=(SparseClassifier, "feature_hashes weights"),
        FrequentLinks=(FrequentLinks, "spelling_hashes entity_hashes"),
        TypeClasses=(TypeClasses, "label_hashes label_classes names"),
        TypeModel=(
            TypeModel,
            "classes prior_logits context_classifier name_classifier single_word_fractions "
            "link_hashes link_priors",
        ),
        RoleModel=(RoleModel, "feature_hashes rates"),
        RelationProfiles=(RelationProfiles, "roles functionality is_chained takes_type"),
    ),
    PhraseMatcher: RecordSchema(
        "Dictionary",
        _map_keys(prefixes="prefix_hashes", prefix_name="prefix_name_ids"),
        _map_keys(_sieve="_bloom_filter"),
    ),
    AliasTable: RecordSchema(
        "Lexicon",
        _map_keys(
            "term_keys",
            "packed_surface_forms",
            "variant_flags",
            "language",
            "library_versions",
            dictionary="matcher",
            name_senses="candidate_offsets",
            keys="candidate_hashes",
            entity="entity_indices",
            spelling="spellings",
            words="word_hashes",
            main="is_main_name",
            nickname="is_nickname",
            crowded="is_ambiguous_word",
            lower_case="is_lower_case",
            any_case="ignores_case",
        ),
        _map_keys(
            "has_upper_case_names",
            "has_uncapitalized_candidate",
            names_are_words="has_common_noun_names",
        ),
    ),
}

# From the prefix of a stored weight's key to the prefix of its attribute path.
WEIGHT_PREFIXES = {
    "reader.": "support_classifier.",
    "head.reading.": "head.text_classifiers.",
    "head.blind.": "head.graph_classifiers.",
    "head.clues.": "head.feature_table.",
    "encoder.places": "encoder.distance_embeddings",
}
