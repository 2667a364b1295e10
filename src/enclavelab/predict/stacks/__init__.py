"""Which of a program's functions and lines the added time belongs to."""

from enclavelab.predict.stacks.priced import PricedStacks, priced_stacks
from enclavelab.profiles.stacks import Use

__all__ = ["PricedStacks", "Use", "priced_stacks"]
