"""The options that say which part of a program is sensitive."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from enclavelab.predict.advice.porting import Sensitive

SensitiveBytesOption = Annotated[
    str | None,
    Option(
        "--sensitive-bytes",
        metavar="SIZE",
        help="Port or shim: the working set of the part that needs an enclave, such as 2M.",
    ),
]
SensitiveShareOption = Annotated[
    str | None,
    Option(
        "--sensitive-share",
        metavar="SHARE",
        help="That part's share of the native CPU time, such as 0.05 or 5%.",
    ),
]
EcallRateOption = Annotated[
    str | None,
    Option(
        "--ecall-rate",
        metavar="RATE",
        help="Calls into that part for each second of the native run, such as 50k.",
    ),
]


def sensitive_from(size: str | None, share: str | None, rate: str | None) -> "Sensitive":
    from enclavelab.predict.advice.porting import Sensitive

    return Sensitive.parse(size, share, rate)
