"""A connection that failed, in words for the user."""

import os


class NetworkError(Exception):
    """A connection could not be made, or broke."""

    def __init__(self, message: str, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent  # Trying again would not help.


def describe(error: Exception) -> str:
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    # With several addresses for one name, asyncio joins their errors into one text.
    if "Connect call failed" in str(error):
        return "connection refused"
    return str(error) or "the connection broke"
