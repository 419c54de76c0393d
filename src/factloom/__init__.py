"""Find the facts that your text states and your knowledge graph lacks."""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so that commands such as
# `factloom --help` do not import PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
