"""The person's own login file, and the spare copy that holds new tokens while it cannot be written."""

import errno
import os
import time
from contextlib import suppress
from hashlib import sha256

from handrail.core.errors import ConfigError
from handrail.core.logins import LoginSettings
from handrail.files.disk import read_small, replace_users_file
from handrail.files.state import private_folder, state_folder
from handrail.wrapping.login_locks import turn_to_write
from handrail.wrapping.tables import Table, parse, render
from handrail.wrapping.tokens import REFRESH, Tokens, put_refreshed, tokens_in

_LARGEST = 4 * 1024 * 1024
_REREAD_SECONDS = (0.05, 0.2)


class LoginFile:
    def __init__(self, path: str, settings: LoginSettings, notices: list[str]) -> None:
        self.path, self._settings, self._notices = path, settings, notices
        self._spares = os.path.join(state_folder(), "logins")
        self._unsaved: dict[str, Tokens] = {}
        """By the path of the spare copy that could not be written either."""

    def read(self, patient: bool = False) -> Table:
        """Empty if there is no login. An agent that writes in place leaves none for a moment."""
        for pause in _REREAD_SECONDS * patient:
            if table := self.read():
                return table
            time.sleep(pause)
        table = self._parsed(os.path.realpath(self.path))
        return table if tokens_in(table, self._settings) else {}

    def newest(self, table: Table) -> Tokens | None:
        """The table's tokens, or those that a refresh of them gave and that could not be saved."""
        if not (stored := tokens_in(table, self._settings)):
            return None
        spare = self._spare_for(stored)
        return self._unsaved.get(spare) or tokens_in(self._parsed(spare), self._settings) or stored

    def save(self, before: Table, stored: Tokens, new: Tokens) -> None:
        """`before` is the file as it was when the refresh began, and `stored` are its tokens."""
        table, spare = before, self._spare_for(stored)
        try:
            with turn_to_write(self.path, self._settings):
                if not (now := tokens_in(current := self.read(patient=True), self._settings)):
                    raise OSError(errno.ENOENT, "It no longer holds a login")
                if now.values.get(REFRESH) != stored.values[REFRESH]:
                    return  # The person has logged in anew.
                table, spare = current, self._spare_for(now)
                replace_users_file(os.path.realpath(self.path), self._with(table, new))
        except OSError as error:
            advice = self._keep(spare, table, new)
            notice = f"The refreshed login was not saved in {self.path}: {error.strerror}. {advice}"
            if notice not in self._notices:
                self._notices.append(notice)
        else:
            with suppress(OSError):
                os.unlink(spare)

    def _keep(self, spare: str, table: Table, new: Tokens) -> str:
        try:
            private_folder(*os.path.split(self._spares))
            replace_users_file(spare, self._with(table, new))
        except (OSError, ConfigError):
            self._unsaved[spare] = new
            return f"Nor could it be kept in {self._spares}. Log in again, without wrap."
        self._unsaved.pop(spare, None)
        return f"It is in {spare}, where wrap finds it. To stay logged in without wrap, copy it into place."

    def _with(self, table: Table, new: Tokens) -> bytes:
        put_refreshed(table, self._settings, new, time.time())
        return render(self.path, table)

    def _spare_for(self, stored: Tokens) -> str:
        """It is named after the tokens that it replaces, so that it never hides a later login."""
        digest = sha256(" ".join(stored.values.values()).encode()).hexdigest()[:16]
        return os.path.join(self._spares, f"{digest}-{os.path.basename(self.path)}")

    def _parsed(self, path: str) -> Table:
        try:
            return parse(self.path, read_small(path, _LARGEST) or b"")
        except ValueError:
            return {}
