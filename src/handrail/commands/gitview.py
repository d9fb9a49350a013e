"""The settings that git gets in the sandbox: the user's harmless ones, and those for hidden files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import blake2b
from shlex import quote

from handrail.commands.git_attributes import TreeFiles, attributes, drivers, literal, ruled_patterns
from handrail.commands.keys.stand_ins import carried_for_signing, signers
from handrail.core.paths import holder_in, is_within, lineage, parent_of, shown_from, within_any
from handrail.core.places import Places
from handrail.core.settings import SecretSettings
from handrail.files.disk import entries, read_small, read_text, write_own
from handrail.policy.secret_files import secret_kind
from handrail.protection import gitconfig
from handrail.protection.git_objects import object_id
from handrail.protection.git_settings import is_preference
from handrail.protection.gitconfig import Setting
from handrail.protection.masks import MaskTracker

_OF_THIS_MACHINE = ("safe.directory", "http.sslcainfo")
_SYSTEM_CONFIG = "/etc/gitconfig"
_SHARED_ENTRIES = (
    "config", "objects", "refs", "reftable", "packed-refs", "logs", "shallow", "hooks", "modules",
    "worktrees", "lfs", "info/exclude", "info/grafts",
)  # fmt: skip


class GitView:
    """Its files stand in for git's system config, in a folder that commands can only read."""

    def __init__(
        self,
        places: Places,
        folder: str,
        readable: tuple[str, ...],
        find: Callable[[str], str | None],
        secrets: Mapping[str, SecretSettings],
    ) -> None:
        """`find` looks a program up where no command can have put it."""
        self._places = places
        self._readable = readable
        self._git, self._bash, self._has_lfs = find("git"), find("bash"), find("git-lfs") is not None
        self._folder = folder
        os.makedirs(f"{folder}/bin", exist_ok=True)
        self._written: dict[str, str] = {}
        self._copies = 0
        self._ignore_file = f"{gitconfig.user_folder(places.home)}/ignore"
        self._carried = [s for path in places.git_configs for s in self._carry(path)]
        self._carried += [*drivers(f"{folder}/open-blobs"), *_credential_helpers(secrets)]
        self._ignored = read_text(os.path.realpath(self._ignore_file))

    def update(self, masking: MaskTracker, trees: dict[str, str], held_back: list[str]) -> None:
        """`trees` has the top of each working tree, with its git folder."""
        masks = masking.masks
        kept, stand_ins = self._by_tree(held_back, trees), self._by_tree(masks.stand_ins, trees)
        hidden, frozen = self._by_tree(masks.hidden, trees), self._by_tree(masks.read_only, trees)
        named = filter(secret_kind, masking.index.telling - masks.hidden)
        open_files = [path for path in named if not masking.secrets.files.is_dependency(path)]
        harmless = self._by_tree(open_files, trees)
        self._list_blobs(open_files if trees else ())
        settings = [Setting("include", None, "path", _SYSTEM_CONFIG)] * os.access(_SYSTEM_CONFIG, os.R_OK)
        settings += [*self._carried, Setting("core", None, "excludesfile", self._ignoring("ignore", []))]
        settings += signers(self._folder)
        cases = []
        for number, top in enumerate(sorted(trees)):
            names = hidden.get(top, [])
            beside = _beside(top, self._places.workspace) if self._sees_only_the_workspace_in(top) else []
            ruled = list(ruled_patterns(masking.policy, top))
            lines = attributes(TreeFiles(names, stand_ins.get(top, ()), harmless.get(top, ())), ruled)
            own = [Setting("core", None, "attributesfile", self._write(f"attributes-{number}", lines))]
            if unseen := names + beside:
                own.append(Setting("core", None, "excludesfile", self._ignoring(f"hidden-{number}", unseen)))
            config = self._write(f"tree-{number}", gitconfig.render(own))
            settings.append(Setting("includeif", f"gitdir:{literal(trees[top])}", "path", config))
            if unseen or ruled or top in frozen or top in kept:
                lists = f"unseen=({_pathspecs(unseen)}) kept=({_pathspecs(kept.get(top, []))})"
                fixed = self._ignoring(f"fixed-{number}", names + frozen[top]) if top in frozen else ""
                common = self._with_attributes(trees[top], lines) if names or ruled else ""
                cases.append(
                    f"        {quote(top)}) {lists} fixed={quote(fixed)} common={quote(common)} ;;\n"
                )
        self._write("gitconfig", gitconfig.render(settings))
        # Also with no case yet, since bash remembers where it has found git.
        if self._git and self._bash and (trees or "bin/git" in self._written):
            function = f"has_masks={'1' * bool(cases)} has_logins={'1' * masking.secrets.has_logins}\n"
            function += f"masks_in() {{\n    case $1 in\n{''.join(cases)}    esac\n}}\n"
            body = read_text(os.path.realpath(f"{parent_of(__file__)}/git.sh"))
            self._write("bin/git", f"#!{self._bash} -p\ngit={quote(self._git)}\n{function}\n{body}", 0o700)

    def _list_blobs(self, paths: Iterable[str]) -> None:
        """By each of the two hashes that a repository may use."""
        contents = filter(None, map(read_small, paths))
        ids = (object_id(b"blob", content, like) for content in contents for like in ("0" * 40, ""))
        self._write("open-blobs", "".join(f"{each}\n" for each in sorted(ids)))

    def _with_attributes(self, git_folder: str, lines: str) -> str:
        """A folder that is the repository's in all but `info/attributes`, which outranks `.gitattributes`."""
        common = os.path.normpath(os.path.join(git_folder, read_text(f"{git_folder}/commondir").strip()))
        name = f"common-{blake2b(os.fsencode(git_folder), digest_size=8).hexdigest()}"
        if f"{name}/info/attributes" not in self._written:
            os.makedirs(f"{self._folder}/{name}/info")
            for entry in _SHARED_ENTRIES:
                os.symlink(f"{common}/{entry}", f"{self._folder}/{name}/{entry}")
            os.symlink(f"{common}/info/attributes", f"{self._folder}/{name}/info/own-attributes")
        self._write(f"{name}/info/attributes", f"{read_text(f'{common}/info/attributes')}\n{lines}")
        return f"{self._folder}/{name}"

    def _by_tree(self, paths: Iterable[str], trees: dict[str, str]) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in sorted(paths):
            is_worked_on = is_within(path, self._places.workspace) and "/.git/" not in f"{path}/"
            if is_worked_on and (top := holder_in(trees, parent_of(path))):
                names.setdefault(top, []).append(shown_from(top, path))
        return names

    def _sees_only_the_workspace_in(self, top: str) -> bool:
        return not is_within(top, self._places.workspace) and not within_any(top, self._readable)

    def _ignoring(self, file: str, names: list[str]) -> str:
        """Git reads one such file, so the user's own patterns come along."""
        return self._write(file, "".join([self._ignored, "\n", *(f"/{literal(name)}\n" for name in names)]))

    def _carry(self, config: str) -> list[Setting]:
        """An included file becomes a filtered copy, so that git itself still weighs the condition."""
        carried = []
        for setting in gitconfig.read(config):
            if setting[:2] == ("filter", "lfs") and not self._has_lfs:
                continue  # A filter that is required and missing would fail every checkout.
            if is_preference(setting) or setting.key in _OF_THIS_MACHINE:
                carried.append(setting)
            elif signing := carried_for_signing(setting, self._write):
                carried.append(signing)
            elif setting.key == "core.excludesfile":
                self._ignore_file = os.path.expanduser(setting.value)
            elif (included := gitconfig.included_file(setting, config)) and self._copies < 50:
                self._copies += 1
                copy = self._write(f"included-{self._copies}", gitconfig.render(self._carry(included)))
                condition = setting.subsection and setting.subsection.replace(":~/", f":{self._places.home}/")
                carried.append(setting._replace(subsection=condition, value=copy))
        return carried

    def _write(self, name: str, text: str, mode: int = 0o600) -> str:
        path = f"{self._folder}/{name}"
        if self._written.get(name) != text:
            write_own(path, os.fsencode(text), mode)
            self._written[name] = text
        return path


def _credential_helpers(secrets: Mapping[str, SecretSettings]) -> Iterator[Setting]:
    """They give the stand-in as the password. GitHub and GitLab take a token under any user's name."""
    for name, secret in secrets.items():
        helper = f"""!f() {{ test "$1" = get && printf 'password=%s\\n' "${name}"; }}; f"""
        for host in secret.hosts if re.fullmatch(r"\w+", name) else ():
            for url in (f"{scheme}://{host.strip().removesuffix(':*')}" for scheme in ("https", "http")):
                yield Setting("credential", url, "username", "x-access-token")
                yield Setting("credential", url, "helper", helper)


def _pathspecs(names: list[str]) -> str:
    return " ".join(quote(f":(literal){name}") for name in names)


def _beside(top: str, workspace: str) -> list[str]:
    way_down = [folder for folder in lineage(workspace) if is_within(parent_of(folder), top)]
    beside = (entry.path for folder in way_down for entry in entries(parent_of(folder)))
    return [shown_from(top, path) for path in beside if path not in (*way_down, f"{top}/.git")]
