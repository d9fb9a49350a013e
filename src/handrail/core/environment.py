"""What a session takes from the process that it works for, which in the service is a client."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE",
    "NPM_CONFIG_CAFILE", "npm_config_cafile",
)  # fmt: skip


@dataclass(frozen=True)
class ProcessLimits:
    """What a command would inherit if that process started it."""

    umask: int
    resources: tuple[tuple[int, int, int], ...]
    """Each resource's number, with its soft and its hard limit."""
    niceness: int
    io_priority: int
    cpus: frozenset[int]


@dataclass(frozen=True)
class Environment:
    """By default, this process's own."""

    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    limits: ProcessLimits | None = None
    workspace_links: tuple[str, ...] = ()
    """The paths, through links, by which it knows the workspace."""
