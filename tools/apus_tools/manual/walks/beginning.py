"""The pages that a new user reads first."""

from ..reader import Reader, walk
from ..scenery import first_steps


@walk("docs/first-steps.md")
def a_first_object(reader: Reader) -> None:
    first_steps(reader)
    reader.run("aws s3 mb")
    reader.run("apus status")
