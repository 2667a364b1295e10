"""Which paging policies are real."""

from collections.abc import Iterable, Iterator

from enclavelab.platforms.catalog import specs
from enclavelab.platforms.settings import Settings

# The policies of the real driver: by reuse distances, and simulated.
AUTO, _DRIVER = "auto", "clock"


def known_policies() -> list[str]:
    return list(specs()["paging_policy"].choices)


def policy_of(settings: Settings) -> str:
    return known_policies()[int(settings.values.get("paging_policy", 0))]


def what_if(policies: Iterable[str]) -> Iterator[str]:
    """A warning, if no driver has some of these."""
    if unreal := [f"'{name}'" for name in dict.fromkeys(policies) if name not in (AUTO, _DRIVER)]:
        yield (
            f"No SGX driver pages by {' or '.join(unreal)}, so those figures are a what-if. "
            f"Linux's driver pages by '{_DRIVER}'."
        )
