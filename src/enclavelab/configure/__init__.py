"""Configuration for a real runtime, from profiles. A module here that has `draft` is a runtime."""

from enclavelab.configure.configuring import configure, priced_as, profiles_of, runtime_names
from enclavelab.configure.request import INSECURE, Draft, Request
from enclavelab.results.configuration import Configuration, ConfigurationFile, Value

__all__ = [
    "INSECURE",
    "Configuration",
    "ConfigurationFile",
    "Draft",
    "Request",
    "Value",
    "configure",
    "priced_as",
    "profiles_of",
    "runtime_names",
]
