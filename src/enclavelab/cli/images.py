"""`enclavelab images`."""

from enclavelab.cli.declaring import Question, answers, argument, option


@answers(Question.OTHER, rank=4)
def images(
    names: list[str] | None = argument(
        "[IMAGE]...", "The start of a digest, or a source as it is listed. By default, all."
    ),
    clear: bool = option("--clear", "Delete them from the cache."),
) -> None:
    """List the container images in the cache, or clear them."""
    from enclavelab.jobs.images.clearing import clear_images, listing

    print(*(clear_images if clear else listing)(names or ()), sep="\n")
