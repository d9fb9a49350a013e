"""Masks what a command prints, where a secret may be split between two pieces."""

from handrail.commands.readable import ReadableText
from handrail.secrets.masking import Masker

_LONGEST_WORD = 4096
_SHORTEST_HELD = 12


class MaskedText:
    """As `ReadableText`. It masks after that has taken out colours, which can stand within a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._text = ReadableText()
        self._word = ""
        """The end of a line that was cut before it had ended. It is masked again with what follows."""
        self._shown = 0
        """How much of that has been passed on."""

    @property
    def open_line(self) -> str:
        return self._new_of(self._word + self._text.open_line)

    @property
    def sure_of_open_line(self) -> str:
        """Without an end that may become a secret. For a screen: a model could learn from what is held."""
        line = self._word + self._text.open_line
        return self._new_of(line[: self._masker.settled_length(line)])

    def feed(self, chunk: bytes) -> str:
        settled = self._text.feed(chunk)
        return settled and self._pass_on(settled, final=settled.endswith("\n"))

    def flush(self, final: bool) -> str:
        return self._pass_on(self._text.flush(final), final)

    def _pass_on(self, text: str, final: bool) -> str:
        text = self._word + text
        word = "" if final else _last_word(text)
        # Whether it waits does not depend on the secrets. A short one does not, since it may be a prompt.
        may_be_secret = self._masker.knows_any or self._masker.settled_length(word) < len(word)
        waits = may_be_secret and len(word) >= _SHORTEST_HELD
        passed = self._new_of(text[: len(text) - len(word) * waits])
        shown_before = self._shown if len(word) == len(text) else 0
        self._word, self._shown = word, shown_before if waits else len(word)
        return passed

    def _new_of(self, text: str) -> str:
        masked = self._masker.hide_in_output(text)
        if not self._shown:
            return masked
        # If it has become a mask, that follows the part which was shown.
        same = (at for at in range(self._shown, -1, -1) if masked.startswith(text[:at]))
        return masked[next(same) :]


def _last_word(text: str) -> str:
    end = text[-_LONGEST_WORD:]
    return "" if not end or end[-1].isspace() else end.rsplit(None, 1)[-1]
