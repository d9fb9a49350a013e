"""The files that may hold secrets, known by their names. Their content has the last word."""

import re
from enum import Enum, auto
from fnmatch import translate

from handrail.core.paths import is_within, within_any
from handrail.core.places import Places


class SecretKind(Enum):
    DOTENV = auto()
    """Hidden whatever it holds."""
    STORE = auto()
    """The same, and no text that could be judged."""
    KEY = auto()
    LOGIN = auto()
    NAMED_DOTENV = auto()
    NPMRC = auto()


NAMES = {
    SecretKind.DOTENV: (".env", ".env.*"),
    SecretKind.STORE: (
        "*.tfstate", "*.tfstate.backup", "*.p12", "*.pfx", "*.jks", "*.keystore", ".git-credentials",
        ".pgpass", ".vault-token",
    ),
    SecretKind.KEY: (
        "*.pem", "*.key", "*.p8", "*.ppk", "*_key", "*_rsa", "*_ecdsa", "*_ed25519", "id_rsa*", "id_dsa*",
        "id_ecdsa*", "id_ed25519*",
    ),
    SecretKind.NAMED_DOTENV: ("*.env", ".env-*", ".env_*", ".dev.vars", ".flaskenv"),
    SecretKind.NPMRC: (".npmrc",),
    SecretKind.LOGIN: (
        ".envrc", ".envrc.local", ".netrc", "_netrc", ".pypirc", ".yarnrc.yml", ".dockercfg", ".s3cfg",
        ".boto", ".docker/config.json", ".kube/config", "kubeconfig", "kubeconfig.yaml",
        "kubeconfig.yml", "*.tfvars", "*.tfvars.json",
        "credentials", "credentials.toml", "credentials.yml", "credentials.yaml", "secrets.toml",
        "secrets.yml", "secrets.yaml", "auth.json", "token.json", "*credential*.json", "*secret*.json",
        "*service*account*.json", "*adminsdk*.json", "key.json", "*[-_.]key.json",
    ),
}  # fmt: skip
"""In lower case, and in the syntax of git's patterns."""
TEMPLATE_WORDS = ("example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema")
DEPENDENCY_FOLDERS = ("node_modules", "site-packages", "dist-packages", "bower_components")
_PUBLIC_STORES = ("debug.keystore", "truststore", "cacerts")

_ALL = [pattern.rpartition("/")[2] for patterns in NAMES.values() for pattern in patterns]
_STARTS = tuple(pattern.removesuffix("*") for pattern in _ALL if pattern.endswith("*"))
_ENDINGS = tuple({re.split(r"[*\]]", pattern)[-1] for pattern in _ALL} - {""})
_EXPRESSIONS = {
    kind: re.compile("|".join(translate(pattern) for pattern in patterns)) for kind, patterns in NAMES.items()
}


def secret_kind(path: str) -> SecretKind | None:
    """It is asked about every file, so most are turned away before any expression is tried."""
    folder, _, name = path.rpartition("/")
    name = name.lower()
    if not (name.endswith(_ENDINGS) or name.startswith(_STARTS)):
        return None
    if name.startswith("config") and folder.endswith(("/.docker", "/.kube")):
        name = f"{folder.rpartition('/')[2]}/{name}"
    kind = next((kind for kind, expression in _EXPRESSIONS.items() if expression.match(name)), None)
    if kind is SecretKind.DOTENV and not set(TEMPLATE_WORDS).isdisjoint(name.split(".")):
        return None
    return None if kind is SecretKind.STORE and any(word in name for word in _PUBLIC_STORES) else kind


def secret_kind_in(places: Places, path: str) -> SecretKind | None:
    """Elsewhere than where the person works, a rule that opens `~/.kube` means the keys in it too."""
    kind = secret_kind(path)
    if kind in (None, SecretKind.DOTENV):
        return kind
    is_worked_in = is_within(path, places.workspace) or within_any(path, places.searched)
    return kind if is_worked_in and not within_any(path, places.own) else None
