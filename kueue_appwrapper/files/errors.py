"""The error that is raised for a file that cannot be read as manifests."""


class FileError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
