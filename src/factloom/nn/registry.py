"""The encoders and heads, by the names that the settings use."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Generic, TypeVar

from factloom.errors import FactloomError

Component = TypeVar("Component")


class Registry(Generic[Component]):
    """The classes that the modules of `package` register. `setting` is the key that selects one."""

    def __init__(self, setting: str, package: str):
        self._setting, self._package = setting, package
        self._classes: dict[str, type[Component]] = {}

    def register(self, name: str) -> Callable[[type[Component]], type[Component]]:
        def add_class(component_class: type[Component]) -> type[Component]:
            self._classes[name] = component_class
            return component_class

        return add_class

    def list_names(self) -> list[str]:
        for module in pkgutil.iter_modules(import_module(self._package).__path__):
            import_module(f"{self._package}.{module.name}")
        return sorted(self._classes)

    def get_class(self, name: str) -> type[Component]:
        if name not in self._classes and name not in (names := self.list_names()):
            choices = ", ".join(names)
            raise FactloomError(
                f"Invalid settings. {self._setting} is {name!r}. Choose from: {choices}."
            )
        return self._classes[name]
