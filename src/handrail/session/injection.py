"""Builds the proxy's part for secrets, in a session whose settings send any."""

from collections.abc import Mapping
from os.path import expanduser
from typing import TYPE_CHECKING

from handrail.core.places import Places
from handrail.files.session_folders import SessionFolders
from handrail.protection import gitconfig
from handrail.secrets.known import SessionSecrets

if TYPE_CHECKING:
    from handrail.network.injection import Injector


def injector_for(
    secrets: SessionSecrets, places: Places, folders: SessionFolders, variables: Mapping[str, str]
) -> "Injector | None":
    if not secrets.hosts:
        return None
    from handrail.network.injection import Injector  # cryptography is slow to load

    settings = (each for found in gitconfig.with_includes(places.git_configs).values() for each in found)
    for_git = [expanduser(each.value) for each in settings if each.name == "sslcainfo"]
    return Injector(secrets, variables, folders.scratch, folders.for_sandbox, for_git)
