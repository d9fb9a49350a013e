"""Puts `inside.py` where git looks for its signing programs and for `ssh`."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress

from handrail.commands.invocation import script_for
from handrail.commands.keys.config import UserConfig
from handrail.core.paths import parent_of
from handrail.files.disk import read_text, write_own
from handrail.protection.gitconfig import Setting, render

FORMATS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}
"""The values of `gpg.format`, each with the program that git takes for it unless told otherwise."""
DEFAULT_KEY = "key::default"
"""Stands in the sandbox for whatever the user's `gpg.ssh.defaultKeyCommand` prints."""

_CARRIED = ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "gpg.format", "user.signingkey")


def install(folder: str, search: str) -> None:
    """`folder` is one that commands can only read, and its `bin` is first on their PATH."""
    os.makedirs(f"{folder}/bin", exist_ok=True)
    write_own(
        f"{folder}/keys.py", os.fsencode(read_text(os.path.realpath(f"{parent_of(__file__)}/inside.py")))
    )
    write_own(f"{folder}/keys", script_for(f"{folder}/keys.py", '"$0" "$@"'), 0o700)
    for name in [f"sign-{form}" for form in FORMATS] + ["bin/ssh"] * bool(shutil.which("ssh", path=search)):
        with suppress(FileExistsError):
            os.symlink(f"{folder}/keys", f"{folder}/{name}")


def signers(folder: str) -> list[Setting]:
    """For the sandbox's git config."""
    return [Setting("gpg", form, "program", f"{folder}/sign-{form}") for form in FORMATS]


def carried_for_signing(setting: Setting, write: Callable[[str, str], str]) -> Setting | None:
    """What the sandbox's git gets for one of the user's settings. `write(name, text)` gives it a file."""
    if setting[:3] == ("gpg", "ssh", "defaultkeycommand"):
        return setting._replace(value=f"echo {DEFAULT_KEY}")
    if setting[:2] == ("gpg", "ssh") and setting.name in ("allowedsignersfile", "revocationfile"):
        if not (path := os.path.expanduser(setting.value)).startswith("/"):
            return setting
        # These list public keys. Without them, git calls every signature unknown.
        text = read_text(os.path.realpath(path))
        return setting._replace(value=write(f"signers-{os.urandom(4).hex()}", text))
    return setting if setting.key in _CARRIED else None


def overrides(folder: str, config: UserConfig) -> dict[str, str]:
    """Settings that must outrank the config of the workspace's repository, as the sandbox's own does not."""
    ours = {f"gpg.{setting.subsection}.program": setting.value for setting in signers(folder)}
    ours |= {"gpg.program": ours["gpg.openpgp.program"], "gpg.ssh.defaultkeycommand": f"echo {DEFAULT_KEY}"}
    ours["core.sshcommand"] = "ssh"
    needed = {key: ours[key] for key in config.set_in_repository if key in ours}

    def write(name: str, text: str) -> str:
        write_own(f"{folder}/{name}", os.fsencode(text))
        return f"{folder}/{name}"

    if included := list(filter(None, (carried_for_signing(each, write) for each in config.included))):
        repository = re.sub(r"[\\*?[]", r"\\\g<0>", config.git_folder).replace("\n", "?")
        needed[f"includeIf.gitdir:{repository}.path"] = write("included-signing", render(included))
    return needed


def as_variables(settings: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """They come after those that are `given` in the same way."""
    count = given.get("GIT_CONFIG_COUNT", "")
    added = {}
    for number, (key, value) in enumerate(settings.items(), int(count) if count.isdecimal() else 0):
        added[f"GIT_CONFIG_KEY_{number}"], added[f"GIT_CONFIG_VALUE_{number}"] = key, value
        added["GIT_CONFIG_COUNT"] = str(number + 1)
    return added
