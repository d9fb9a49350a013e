"""The certificate authorities that the user's environment adds."""

import os
import ssl
import sys
from collections.abc import Mapping

import truststore

from handrail.core.environment import CERTIFICATE_VARIABLES
from handrail.core.errors import Failed

_REPLACING = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_ADDING = ("NODE_EXTRA_CA_CERTS",)
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)  # fmt: skip


def trusted_files(environ: Mapping[str, str]) -> list[str]:
    """All that some program trusts with these variables."""
    named = [environ[name] for name in CERTIFICATE_VARIABLES if environ.get(name)]
    return [*filter(None, [system_bundle()]), *named]


def system_bundle() -> str | None:
    return next(
        filter(os.path.isfile, (*_SYSTEM_BUNDLES, ssl.get_default_verify_paths().openssl_cafile)), None
    )


def quick_tls_context(environ: Mapping[str, str]) -> ssl.SSLContext:
    """For many connections. On Linux, truststore loads the system's authorities anew for each."""
    if sys.platform == "linux" and not any(map(environ.get, _REPLACING)) and (bundle := system_bundle()):
        environ = {**environ, "SSL_CERT_FILE": bundle}
    return tls_context(environ)


def tls_context(environ: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts what the variables name; the system's authorities too, unless one of them replaces those."""
    replaced = any(environ.get(name) for name in _REPLACING)
    context = (ssl.SSLContext if replaced else truststore.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    for name in filter(environ.get, _REPLACING + _ADDING):
        path = environ[name]
        try:
            if name == "SSL_CERT_DIR" or os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            raise Failed(
                f"{name} names {path}, which gave no certificates: {error}. Mend or unset it."
            ) from None
    return context
