"""ibverify checks published machine-learning theory: is a result true, how do we know, and how tight is it?

The public names are listed in `__init__.pyi`. Each loads on first use, so importing the package costs nothing.
docs/architecture.md describes the folders, and the order in which they may import each other.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
