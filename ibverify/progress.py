"""The callback through which long computations report how far they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[int, int, str], None]
"""Called before each piece of work, with how many are done, how many there are, and the name of the next."""
