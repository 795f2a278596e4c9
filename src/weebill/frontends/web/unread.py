"""Input that the model has not read yet, kept in the session so that a restart or a kill does not lose it."""

from weebill.core.session import Session
from weebill.host import Host

STATE = "unread"


class UnreadInput:
    """What an earlier run left goes back to the draft, since it was written for a turn that is over."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._session: Session | None = None
        self._left_over: list[str] = []

    def store(self) -> None:
        """Call whenever it may have changed."""
        runner, session = self._host.runner, self._host.agent.session
        if session is not self._session:
            self._session, stored = session, session.state.get(STATE)
            self._left_over += map(str, stored if isinstance(stored, list) else ())
        if not runner.closing:  # Closing empties the queue.
            session.set(STATE, [*self._left_over, *(message.text for message in runner.unread())] or None)

    def take_left_over(self) -> list[str]:
        self.store()
        texts, self._left_over = self._left_over, []
        self.store()
        return texts
