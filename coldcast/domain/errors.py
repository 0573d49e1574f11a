"""The one exception that users are meant to see."""


class ColdcastError(Exception):
    """A fault that the user can mend. Its message is one sentence that names the cause."""
