"""`enclavelab images`."""

from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.OTHER, rank=4)
def images(
    names: list[str] | None = argument(
        "[IMAGE]...", "The start of a digest, or a source as it is listed. By default, all."
    ),
    clear: bool = option(
        "--clear", "Delete them from the cache, unless a running command uses them."
    ),
) -> None:
    """List the container images in the cache, or clear them.

    An image is unpacked once, into ~/.cache/enclavelab/images or under XDG_CACHE_HOME, and stays
    until you clear it. Each command asks the source what the name means now, so only a cached
    docker://NAME@DIGEST needs no network. A registry on loopback may use plain HTTP, and any other
    needs a certificate that skopeo trusts. From an image for several platforms, linux/amd64 is
    taken.

    Every part of an image must match its digest, and nothing is written outside its folder.
    Devices, named pipes, set-user-ID and set-group-ID bits and extended attributes are left out. An
    image may hold 16 GiB and 500,000 entries, unless ENCLAVELAB_IMAGE_MAX_SIZE or
    ENCLAVELAB_IMAGE_MAX_ENTRIES allows more.

    If a profile's image has left the cache, predict and advise still work, with a warning. check,
    configure and --manifest fetch it again, and stop if its name now means another image. To go on,
    give a copy of the old image to any command as --image.
    """
    from enclavelab.jobs.images.clearing import clear_images, listing

    print(*(clear_images if clear else listing)(names or ()), sep="\n")
