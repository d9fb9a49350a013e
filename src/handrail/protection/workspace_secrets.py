"""Reads the secrets in the files that the index found, and gives those files their stand-ins."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from handrail.core.encodings import decode
from handrail.core.paths import is_within, parent_of
from handrail.core.places import Places
from handrail.files.disk import Signature, look, read_small, real_path, signature
from handrail.files.session_folders import SessionFolders
from handrail.policy.secret_files import SecretKind, secret_kind
from handrail.protection import gitconfig
from handrail.protection.committed import Committed
from handrail.protection.index import ProtectionIndex
from handrail.protection.secret_files import SecretFiles
from handrail.protection.stand_ins import StandInFolder
from handrail.secrets.known import SessionSecrets
from handrail.secrets.labels import logins_in
from handrail.secrets.settings_files import SettingsFile, parse_dotenv, parse_npmrc

MOST_FILES = 200
LARGEST_FILE = 256 * 1024
"""Beyond these, a file is hidden with no stand-in."""

_PARSERS = {
    SecretKind.DOTENV: parse_dotenv,
    SecretKind.NAMED_DOTENV: parse_dotenv,
    SecretKind.NPMRC: parse_npmrc,
}
_EXAMPLES = ("example", "sample", "template", "dist")


class WorkspaceSecrets:
    def __init__(
        self,
        known: SessionSecrets,
        places: Places,
        folders: SessionFolders,
        committed: Committed,
        was_written: Callable[[str], bool],
    ) -> None:
        """`was_written` tells whether a file is as a running command has made it."""
        self.known = known
        self.files = SecretFiles(places.workspace, folders.secret_files, self._is_agents_work)
        self.folder = StandInFolder(f"{folders.for_sandbox}/stand-ins")
        self.has_logins = False
        self._places = places
        self._committed = committed
        self._was_written = was_written
        self._hidden: Collection[str] = ()
        self._announced: Mapping[str, bytes] = {}
        self._given: dict[str, str] = {}
        self._parsed: dict[str, tuple[Signature | None, SettingsFile | None]] = {}

    def announce(self, contents: Mapping[str, bytes]) -> None:
        """A file tool is about to write these."""
        self._announced = {path: content for path, content in contents.items() if secret_kind(path)}

    def show_instead(self, path: str, text: str) -> None:
        """Give a hidden file this stand-in. Call it before the sandbox starts."""
        self._given[path] = text

    def follow(self, index: ProtectionIndex, hidden: Collection[str]) -> dict[str, str]:
        """Gives the files that stand in for hidden ones, by the paths of those."""
        self._hidden, files, secret, examples = hidden, {}, {}, {}
        for path, real, file in self._settings_files(index):
            files[path] = file
            masks = [index.masked[each] for each in (path, real) if each in index.masked]
            if any(mask.hidden for mask in masks):
                secret[path] = real
            if real in hidden and masks and all(mask.by_default for mask in masks):
                examples[path] = self._example_for(path)
        logins = list(self._logins({*index.git_folders, *self._places.git_folders}))
        self.has_logins = bool(logins)
        self.known.take_in(files, secret, examples, logins)
        texts = {path: text for path, text in self._given.items() if path in hidden}
        sources = self.folder.put(texts | {path: file.text for path, file in self.known.stand_ins.items()})
        return {real_path(path): source for path, source in sources.items()}

    def _settings_files(self, index: ProtectionIndex) -> Iterator[tuple[str, str, SettingsFile]]:
        named = (path for path in {*index.telling, *index.masked} if secret_kind(path) in _PARSERS)
        own = (path for path in named if path in index.masked or not self.files.is_dependency(path))
        earlier, self._parsed = self._parsed, {}
        for path in sorted(own, key=lambda path: (path.count("/"), path))[:MOST_FILES]:
            real, kind = real_path(path), secret_kind(path)
            # A command can make a link to any file of the user's.
            is_sound = is_within(real, self._places.workspace) and secret_kind(real) in (None, *_PARSERS)
            if kind is None or not (is_sound or real == path):
                continue
            version, file = earlier.get(path, (None, None))
            if version != (current := signature(real)):
                content = read_small(real, LARGEST_FILE)
                file = None if content is None else _PARSERS[kind](decode(content))
            self._parsed[path] = current, file
            if file is not None:
                yield path, real, file

    def _example_for(self, path: str) -> SettingsFile:
        """As committed: a command could try its guesses in the file itself."""
        starts = dict.fromkeys((path, f"{parent_of(path)}/.env"))
        for example in filter(look, (f"{start}.{word}" for start in starts for word in _EXAMPLES)):
            if (content := self._committed.content(example)) and len(content) <= LARGEST_FILE:
                return parse_dotenv(decode(content))
        return SettingsFile()

    def _logins(self, git_folders: Iterable[str]) -> Iterator[str]:
        configs = [f"{folder}/config" for folder in sorted(git_folders)]
        for config in configs[:MOST_FILES]:
            for setting in gitconfig.read(config):
                yield from logins_in(f"{setting.subsection or ''} {setting.value}")

    def _is_agents_work(self, path: str, kind: SecretKind | None) -> bool:
        """What the agent has made is no secret from it. A change that was approved opens nothing."""
        if path in self._hidden:
            return False
        content = read_small(path)
        if kind is SecretKind.DOTENV:
            # Programs fetch real secrets into such a file, so only a copy of a stand-in is sure to have none.
            return any(
                content == file.text.encode(errors="replace") for file in self.known.stand_ins.values()
            )
        return self._announced.get(path, ()) == content or self._was_written(path)
