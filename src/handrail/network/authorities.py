"""The certificate authorities that the user's environment adds."""

import os
import ssl
from collections.abc import Mapping

import truststore

from handrail.core.errors import Failed

_REPLACING = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_ADDING = ("NODE_EXTRA_CA_CERTS",)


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
