"""What --mount asks for beside the encrypted root: folders of the host's, and folders in memory."""

import os
from dataclasses import replace

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.runtimes.configuring.image import Image
from enclavelab.runtimes.configuring.request import Request

_TYPES = {"allowed": "hostfs", "tmpfs": "ramfs"}


def folders(request: Request, *types: str) -> list[str]:
    """Those mounted with one of these types, or with any, outermost first."""
    mounts = request.settings.mounts
    return [
        path for path in sorted(mounts) if _TYPES.get(mounts[path]) in (types or _TYPES.values())
    ]


def entries(request: Request) -> list[dict[str, str]]:
    on_host = folders(request, "hostfs")
    return [
        {"target": path, "type": "hostfs", "source": path}
        if path in on_host
        else {"target": path, "type": "ramfs"}
        for path in folders(request)
    ]


def held_bytes(request: Request) -> int:
    """The most that the files in memory take, if all are there at once."""
    tops = folders(request, "ramfs")
    return max(
        sum(
            use.size or use.bytes_written
            for use in profile.files
            if any(under(use.path, top) for top in tops)
        )
        for profile in request.profiles
    )


def with_mount_points(request: Request, image: Image) -> Image:
    """Without what the mounts hide. Raises `BadInput` for one that Occlum cannot make as asked."""
    tops, uses = folders(request), [use for each in request.profiles for use in each.files]
    files = {*image.files, *(use.path for use in uses if use.opened and not use.directory)}
    for top in tops:
        if top == "/" or (top in files and not os.path.isdir(top)):
            raise BadInput(
                f"Occlum can mount only a folder below /, and {top} is not one.",
                "Keep those files in a folder of their own, and give that to --mount.",
            )
        if inner := [path for path in request.settings.mounts if path != top and under(path, top)]:
            raise BadInput(f"The mount of {inner[0]} lies inside that of {top}.", "Keep one.")
    for top in folders(request, "hostfs"):
        if secrets := [path for path in request.secrets if under(path, top) or under(top, path)]:
            raise BadInput(
                f"The host could read {secrets[0]} through the mount of {top}.",
                "Move the secret, or leave that --mount out.",
            )
    for top in folders(request, "ramfs"):
        made = {use.path for use in uses if use.created}
        if hidden := [path for path in image.files if under(path, top) and path not in made]:
            raise BadInput(
                f"A ramfs starts empty, so one at {top} would hide {hidden[0]}.",
                "Mount only a folder whose files the program makes itself.",
            )

    def outside(paths: list[str]) -> list[str]:
        return [path for path in paths if not any(under(path, top) for top in tops)]

    return replace(
        image, files=outside(image.files), folders=sorted({*outside(image.folders), *tops})
    )
