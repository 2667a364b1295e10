"""Platform files, and the settings that the cost model is given."""

from enclavelab.platforms.catalog import Calling, FileKind, Runtime, Spec, specs
from enclavelab.platforms.files import Constant, Platform, load_platform, platform_names
from enclavelab.platforms.resolve import DEFAULT_PLATFORM, SettingOptions, resolve_settings
from enclavelab.platforms.settings import End, Settings

__all__ = [
    "DEFAULT_PLATFORM",
    "Calling",
    "Constant",
    "End",
    "FileKind",
    "Platform",
    "Runtime",
    "SettingOptions",
    "Settings",
    "Spec",
    "load_platform",
    "platform_names",
    "resolve_settings",
    "specs",
]
