"""Unfinished work on disk, named by a fingerprint of everything that it was computed from."""

import json
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import safetensors.torch
import torch
from torch import Tensor, nn

from factloom.errors import InputError
from factloom.execution.device import CPU, get_random_state, set_random_state
from factloom.execution.distributed import SINGLE_PROCESS, DistributedContext
from factloom.execution.fingerprint import compute_fingerprint
from factloom.execution.source_digests import compute_source_digests
from factloom.io.files import open_atomic
from factloom.utils.arrays import Array
from factloom.utils.progress import log

MIN_INTERVAL_SECONDS = 5  # between two writes
INTERVAL_TO_WRITE_RATIO = 50  # the interval is also at least this multiple of the last write's time


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...
    def load_state_dict(self, state: Any, /) -> Any: ...


class Checkpoint:
    """The progress of one stage: its components' states, the random state, and JSON metadata.

    `outputs` are kept after the stage has finished, and `transients` only until then.
    """

    def __init__(
        self,
        stage: str,
        path: Path | None,
        device: torch.device,
        outputs: Sequence[Stateful],
        transients: Sequence[Stateful],
    ):
        self._stage, self._path, self._device = stage, path, device
        self._output_count = len(outputs)
        self._components = [
            _TrainableState(component) if isinstance(component, nn.Module) else component
            for component in (*outputs, *transients)
        ]
        self._next_write_time = time.monotonic() + MIN_INTERVAL_SECONDS

    @property
    def is_due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._next_write_time

    def restore_state(
        self, default_metadata: Any = None, distributed: DistributedContext = SINGLE_PROCESS
    ) -> Any:
        """Load the last saved state and return its metadata, or else `default_metadata`.

        All processes of `distributed` load the checkpoint of rank 0.
        """
        saved = _read_state(self._path) if self._path and self._path.exists() else None
        if not (saved := distributed.broadcast(saved)):
            return default_metadata
        log.info("Resuming the %s from its checkpoint", self._stage)
        metadata, random_state, states = saved
        set_random_state(random_state)
        for component, state in zip(self._components, states, strict=False):
            component.load_state_dict(state)
        return metadata

    def save_state(self, metadata: Any = None, is_finished: bool = False) -> None:
        if self._path:
            components = self._components[: self._output_count if is_finished else None]
            states = [component.state_dict() for component in components]
            self._write_state([metadata, get_random_state(self._device), states], self._path)

    def compute_once(self, compute: Callable[[], Sequence[Array]]) -> Sequence[Array]:
        """Return the saved arrays, or else compute them and save them if a write is due."""
        if self._path and self._path.exists():
            return [tensor.numpy() for tensor in _read_state(self._path)]
        arrays = compute()
        if self._path and self.is_due:
            self._write_state(list(map(torch.from_numpy, arrays)), self._path)
        return arrays

    def open_append_file(self) -> IO[bytes]:
        """Call this before `restore_state`: if the file is missing, the stage starts over."""
        if not self._path:
            return tempfile.TemporaryFile()
        if not (path := self._path.with_suffix(".bin")).exists():
            self._path.unlink(missing_ok=True)
        return path.open("a+b")

    def _write_state(self, state: Any, path: Path) -> None:
        start_time, tensors = time.monotonic(), dict[str, Tensor]()
        outline = json.dumps(_encode_state(state, tensors))
        with open_atomic(path) as file:
            file.write(safetensors.torch.save(tensors, {"outline": outline}))
        end_time = time.monotonic()
        interval = max(MIN_INTERVAL_SECONDS, INTERVAL_TO_WRITE_RATIO * (end_time - start_time))
        self._next_write_time = end_time + interval


@dataclass(frozen=True)
class CheckpointStore:
    """The checkpoints of one job. Without a `directory`, nothing is saved."""

    directory: Path | None = None

    def open_checkpoint(
        self,
        stage: str,
        inputs: object,
        device: torch.device = CPU,
        outputs: Sequence[Stateful] = (),
        transients: Sequence[Stateful] = (),
    ) -> Checkpoint:
        """`inputs` must contain every value that the stage reads."""
        path = None
        if self.directory:
            environment = [torch.__version__, device.type, compute_source_digests()]
            fingerprint = compute_fingerprint([*environment, inputs])
            path = self.directory / f"{stage}-{fingerprint}.safetensors"
        return Checkpoint(stage, path, device, outputs, transients)


NO_CHECKPOINTS = CheckpointStore()


class _TrainableState:
    """The trainable parameters of a module. Frozen ones are among the stage's inputs."""

    def __init__(self, module: nn.Module):
        self._module = module

    def state_dict(self) -> dict[str, Tensor]:
        return {name: p for name, p in self._module.named_parameters() if p.requires_grad}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._module.load_state_dict(state, strict=False)


def _encode_state(state: Any, tensors: dict[str, Tensor]) -> Any:
    """Return `state` as JSON, and move its tensors into `tensors`. Keys may be of any type."""
    if isinstance(state, Tensor):
        tensors[name := str(len(tensors))] = state.detach().contiguous()
        return {"tensor": name}
    if isinstance(state, Mapping):
        return {"items": _encode_state(list(state.items()), tensors)}
    if isinstance(state, list | tuple):
        return [_encode_state(item, tensors) for item in state]
    return state


def _read_state(path: Path) -> Any:
    def decode_node(node: dict[str, Any]) -> Any:
        return file.get_tensor(node["tensor"]).clone() if "tensor" in node else dict(node["items"])

    try:
        with safetensors.safe_open(path, "pt") as file:
            return json.loads(file.metadata()["outline"], object_hook=decode_node)
    except safetensors.SafetensorError as error:
        raise InputError(path, f"the checkpoint is damaged ({error}). Delete it.") from None
