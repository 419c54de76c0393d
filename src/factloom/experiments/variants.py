"""The configurations that `compare` takes: models with overrides, and grids of settings."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from typing import Any

from factloom.config.schema import merge_settings
from factloom.errors import FactloomError


def parse_variant(spec: str) -> dict[str, Any]:
    """Return the nested settings of a `spec` such as `keatt:network.score=concat:seed=1`."""
    model, *overrides = (part.strip() for part in spec.split(":"))
    settings: dict[str, Any] = {"model": model.lower()}
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise FactloomError(
                f"--models has the malformed entry {spec!r}. "
                "Write it as keatt:network.score=concat."
            )
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            settings[key] = text
    return nest_settings(settings)


def expand_grid(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the Cartesian product of the list values in `grid`, each point with dotted keys."""
    axes = {
        key: value if isinstance(value, list) else [value] for key, value in flatten_settings(grid)
    }
    if empty_keys := [key for key, values in axes.items() if not values]:
        raise FactloomError(
            f"The grid has no value for {empty_keys[0]}. Add one, or delete the key."
        )
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def nest_settings(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{"a.b": 1}` to `{"a": {"b": 1}}`."""

    def nest_value(key: str, value: Any) -> dict[str, Any]:
        first, _, rest = key.partition(".")
        return {first: nest_value(rest, value) if rest else value}

    return reduce(merge_settings, (nest_value(key, value) for key, value in dotted.items()), {})


def flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each leaf of `settings`."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
