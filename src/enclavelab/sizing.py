"""How much memory and how many threads a recorded program needs."""

from enclavelab.profiles.sizing import *  # noqa: F403
