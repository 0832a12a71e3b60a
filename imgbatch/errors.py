"""The errors that imgbatch raises on purpose."""


class ImgbatchError(Exception):
    """A cause and, where there is one, what to do about it."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


class UsageError(ImgbatchError, ValueError):
    """The request is refused, and nothing has been written."""


class Unmatched(UsageError):
    """Labels that an option names belong to none of the images."""


class SampleError(ImgbatchError):
    """One sample cannot be processed. The others go on; the engine adds the file's name."""


class RunError(ImgbatchError):
    """The run cannot go on. What it finished stays, and running it again resumes."""


class DeviceError(RunError):
    """The GPU cannot be used, or failed in mid-run."""
