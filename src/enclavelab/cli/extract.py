"""`enclavelab extract`."""

from enclavelab.cli.declaring import Question, answers, argument


@answers(Question.DEPLOYMENT, rank=4)
def extract(
    application: str = argument(
        "NAME", "The folder and name that configure wrote, such as out/app.", default="app"
    ),
) -> None:
    """Copy a Gramine manifest's files out of its image, to run here.

    It copies the files that the template lists to `NAME.root`, which you give to `gramine-manifest`
    as `-Droot`. Run it again after you add a file to the template. That replaces the folder, and so
    discards what the program wrote to allowed files of the image. Volumes and the encrypted copy
    are left as they are. If it fails, so is the folder.

    It refuses an archive or OCI folder that was rebuilt since `configure`. Run that again first.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views.configuration import conversion
    from enclavelab.runtimes.gramine.data import extracting

    show(conversion(extracting.extract(application)))
