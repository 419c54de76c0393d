"""A model as a directory of JSON, safetensors and Arrow files. Loading runs no code from it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError

from factloom.config.schema import Config, format_validation_error
from factloom.data.bags import Bags
from factloom.errors import FactloomError, InputError
from factloom.features.extractor import GraphFeatureExtractor
from factloom.features.text_paths import TextPathIndex
from factloom.io.array_store import write_arrays
from factloom.io.files import read_json
from factloom.linking.alias_table import AliasTable
from factloom.model import format_v1, format_v2
from factloom.model.document_model import DocumentModel
from factloom.model.model import Model, RelationClassifier, build_network_spec
from factloom.model.schemas import INDEX_VERSION, RECORD_SCHEMAS, WEIGHT_PREFIXES
from factloom.nn.architecture import Architecture
from factloom.nn.document.network import DocumentNetwork
from factloom.nn.network import Network
from factloom.text.vocabulary import Vocabulary
from factloom.utils.arrays import RaggedArray

FORMAT_VERSION = 3
LOADERS = {1: format_v1, 2: format_v2, 3: format_v2}  # format 3 only adds optional parts
MANIFEST_FILE = "model.json"
DOCUMENT_DIRECTORY, DOCUMENT_WEIGHTS_FILE = "documents", "network.safetensors"
HOP_FIELDS = "sentences", "entities", "pairs", "rows"
DAMAGE_ERRORS = (
    OSError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    SafetensorError,
    pa.ArrowException,
)


def save_model(model: Model, directory: Path) -> None:
    """Write `model` into `directory`, which must be new or empty."""
    directory.mkdir(exist_ok=True)
    classifier = model.classifier
    tokenizer_metadata = classifier.tokenizer.save(directory)
    stored_prefixes = {attribute: key for key, attribute in WEIGHT_PREFIXES.items()}
    for index, network in enumerate(classifier.networks):
        weights = safetensors.torch.save(_rename_weights(network.state_dict(), stored_prefixes))
        (directory / f"network-{index}.safetensors").write_bytes(weights)
    if model.document_model:
        _save_document_model(model.document_model, directory / DOCUMENT_DIRECTORY)
    _save_arrays(model, directory / format_v2.ARRAYS_FILE)
    checksums = {
        path.relative_to(directory).as_posix(): format_v2.compute_checksum(path)
        for path in sorted(filter(Path.is_file, directory.rglob("*")))
    }
    manifest = {
        "format": FORMAT_VERSION,
        "indexes": INDEX_VERSION,
        "config": model.config.model_dump(mode="json"),
        "relations": classifier.relations,
        "document_relations": model.document_model and model.document_model.relations,
        "examples": classifier.example_counts,
        "tree": classifier.relation_tree,
        "networks": len(classifier.networks),
        **tokenizer_metadata,
        "xxh3": checksums,
    }
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest, indent=2) + "\n")


def load_model(directory: Path, device: torch.device) -> Model:
    """Load the model in `directory`, or in the `model` subdirectory of a run, onto `device`."""
    if (directory / "model" / MANIFEST_FILE).is_file():
        directory /= "model"
    if not (directory / MANIFEST_FILE).is_file():
        problem = f"no {MANIFEST_FILE} here. Give a directory that `train` or `run` wrote."
        raise InputError(directory, problem)
    try:
        return _read_model(directory, device)
    except DAMAGE_ERRORS as error:
        problem = f"the model is damaged ({error}). Copy or train it again."
        raise InputError(directory, problem) from None


def _save_arrays(model: Model, path: Path) -> None:
    classifier, extractor = model.classifier, model.classifier.feature_extractor
    content = {
        "graph": model.graph,
        "guarded": extractor.graph,
        "usage": model.alias_statistics,
        "entity_model": model.entity_model,
        "relation_profiles": model.document_model and model.document_model.profiles,
        "document_fact_counts": model.document_model and model.document_model.fact_counts,
        "held_out": classifier.held_out_pair_hashes,
        "trained": classifier.trained_pair_hashes,
        "anchors": extractor.embeddings,
        "types": extractor.types,
        "companions": extractor.context_entities,
        **{f"hop_{name}": getattr(extractor.text_path_index.bags, name) for name in HOP_FIELDS},
    }
    ignores_case = bool(model.alias_statistics.ignores_case.any())
    aliases = model.graph.get_cached_index(AliasTable.build, ignores_case, ())
    write_arrays(content, {"lexicon": aliases}, RECORD_SCHEMAS, path)


def _save_document_model(model: DocumentModel, directory: Path) -> None:
    directory.mkdir()
    model.vocabulary.save(directory)
    weights = {name: tensor.cpu() for name, tensor in model.network.state_dict().items()}
    (directory / DOCUMENT_WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))


def _read_document_model(
    directory: Path, relations: list[str], content: Mapping[str, Any], config: Config
) -> DocumentModel:
    weights = safetensors.torch.load_file(directory / DOCUMENT_WEIGHTS_FILE)
    network = DocumentNetwork(weights["word_vectors"], len(relations), config.documents)
    network.load_state_dict(weights)
    vocabulary = Vocabulary.load(directory, config, {})
    statistics = content["relation_profiles"], content["document_fact_counts"]
    return DocumentModel(tuple(relations), vocabulary, network.eval(), *statistics)


def _rename_weights(
    weights: Mapping[str, torch.Tensor], prefixes: Mapping[str, str]
) -> dict[str, torch.Tensor]:
    def rename_key(key: str) -> str:
        prefix = next(filter(key.startswith, prefixes), None)
        return prefixes[prefix] + key.removeprefix(prefix) if prefix else key

    return {rename_key(key): value for key, value in weights.items()}


def _read_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest, after verifying its format version and the other files' checksums."""
    manifest = read_json(directory / MANIFEST_FILE)
    if not (loader := LOADERS.get(manifest["format"])):
        problem = f"the model has format {manifest['format']}, not {FORMAT_VERSION}."
        raise InputError(directory, f"{problem} Upgrade factloom.")
    for name, expected in loader.get_checksums(manifest).items():
        if not (path := directory / name).is_file() or loader.compute_checksum(path) != expected:
            raise ValueError(f"{name} is missing or changed")
    return manifest


def _parse_config(manifest: Mapping[str, Any], path: Path) -> tuple[Config, Architecture]:
    try:
        config = Config.model_validate(manifest["config"])
        return config, Architecture.from_config(config)
    except (ValidationError, FactloomError) as error:
        reason = format_validation_error(error) if isinstance(error, ValidationError) else error
        problem = f"the model is damaged, or from a newer version ({reason})."
        raise InputError(path, f"{problem} Upgrade factloom, or copy the model again.") from None


def _read_model(directory: Path, device: torch.device) -> Model:
    manifest = _read_manifest(directory)
    config, architecture = _parse_config(manifest, directory / MANIFEST_FILE)
    loader = LOADERS[manifest["format"]]
    content = loader.read_content(directory, manifest)
    if aliases := content.get("lexicon"):
        aliases.cache_in_graph(content["graph"])

    no_labels = RaggedArray(np.zeros(len(content["hop_pairs"]) + 1, int), np.empty(0, int))
    hop_bags = Bags(**{name: content[f"hop_{name}"] for name in HOP_FIELDS}, labels=no_labels)
    extractor = GraphFeatureExtractor(
        content["guarded"],
        content["anchors"],
        content["types"],
        content["companions"],
        TextPathIndex(hop_bags),
        config,
        architecture.features,
    )
    tokenizer = architecture.encoder_class.tokenizer_class.load(directory, config, manifest)
    relations, tree = tuple(manifest["relations"]), list(map(tuple, manifest["tree"]))
    networks = []
    for index in range(manifest["networks"]):
        weights = safetensors.torch.load_file(directory / f"network-{index}.safetensors")
        words = weights.get("encoder.words.weight")
        network = Network(config, build_network_spec(tokenizer, words, extractor, relations, tree))
        network.load_state_dict(_rename_weights(loader.upgrade_weights(weights), WEIGHT_PREFIXES))
        networks.append(network.to(device).eval())
    classifier = RelationClassifier(
        relations,
        tree,
        tokenizer,
        networks,
        extractor,
        content["held_out"],
        content["trained"],
        manifest.get("examples", []),
    )
    document_model = None
    if document_relations := manifest.get("document_relations"):
        document_model = _read_document_model(
            directory / DOCUMENT_DIRECTORY, document_relations, content, config
        )
        document_model.network.to(device)
    parts = classifier, document_model, content.get("entity_model")
    return Model(config, content["graph"], content["usage"], *parts)
