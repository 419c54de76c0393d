"""`train`: train a model on a dataset of bags, and save it."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from factloom.api.alignment import SUMMARY_FILE
from factloom.api.arguments import StrPath, StrPaths, load_graph, to_path_list
from factloom.config.schema import Config, ConfigSource, resolve_config, resolve_defaults
from factloom.execution.checkpoints import CheckpointStore
from factloom.execution.device import initialize_device
from factloom.execution.distributed import join_process_group
from factloom.execution.output_directory import CHECKPOINTS, open_output_directory, write_json
from factloom.execution.runtime import Runtime
from factloom.io.datasets.splits import read_bags, read_dataset
from factloom.linking.linker import compute_alias_statistics
from factloom.model.model import Model
from factloom.model.serialization import save_model
from factloom.nn.architecture import Architecture
from factloom.training.pipeline import fit_feature_extractor, train_classifier
from factloom.training.splitting import NO_PAIRS, split_dataset
from factloom.training.trainer import Epoch, serialize_histories
from factloom.utils.progress import record_stage_times, time_stage


def train(
    data: StrPath,
    out: StrPath,
    *,
    kg: StrPaths = (),
    model: str | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    hold_out: StrPaths = (),
    config: ConfigSource = None,
    overwrite: bool = False,
) -> Model:
    """Train on the directory of bags `data`, and save the model. Without `kg`, it reads only text.

    The pairs of `valid`, `test` and the `hold_out` files are excluded from training and from the
    graph features. Under torchrun the processes shard each batch, and rank 0 writes.
    With `overwrite`, an earlier model in `out` is replaced even if it was edited.
    """
    # The negatives that `align` sampled are pairs that the user will extract facts about.
    for_extraction = Path(data, SUMMARY_FILE).is_file()
    settings = resolve_defaults(resolve_config(config, model, seed, epochs), for_extraction)
    Architecture.from_config(settings)  # rejects unknown components before any input is read
    inputs = [data, *to_path_list(kg), *to_path_list(hold_out)]
    output = open_output_directory(Path(out), "train", inputs, overwrite)
    with (
        join_process_group(device := initialize_device()) as distributed,
        nullcontext() if distributed.rank else output as staging,
        record_stage_times() as seconds,
    ):
        checkpoints = CheckpointStore(Path(out, CHECKPOINTS) if staging else None)
        runtime = Runtime(device, checkpoints, distributed)
        trained, histories = _train_model(Path(data), kg, hold_out, settings, runtime)
        if staging:
            save_model(trained, staging)
            record = {**serialize_histories(histories), "seconds": seconds}
            write_json(staging / "training.json", record)
    return trained


def _train_model(
    data: Path, kg: StrPaths, hold_out: StrPaths, config: Config, runtime: Runtime
) -> tuple[Model, list[list[Epoch]]]:
    with time_stage("reading the bags"):
        dataset = read_dataset(data)
        held_out = [read_bags(file, labeled=False).pair_hashes for file in to_path_list(hold_out)]
    graph = load_graph(kg, config)
    with time_stage("surveying names"):
        texts, relations = dataset.train.sentences["text"].to_pylist(), dataset.train.relations
        alias_statistics = compute_alias_statistics(texts, graph, config.alignment, relations)
    held_out_hashes = np.concatenate([NO_PAIRS, *held_out])
    split = split_dataset(dataset, config.alignment.valid_share, held_out_hashes)
    extractor = fit_feature_extractor(split, graph, config, runtime)
    classifier, histories = train_classifier(split, extractor, runtime)
    return Model(config, graph, alias_statistics, classifier), histories
