"""A session's own certificate authority, and the files and variables by which commands trust it."""

import datetime
import os
import re
import ssl
import tempfile
import threading
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from handrail.core.addresses import as_address, is_loopback
from handrail.core.environment import CERTIFICATE_VARIABLES
from handrail.files.disk import read_small, write_own
from handrail.network.authorities import trusted_files

_PEM = serialization.Encoding.PEM
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
_VALID_FOR = datetime.timedelta(days=360)
_LARGEST_BUNDLE = 8 * 1024 * 1024
_MOST_HOSTS = 256


class Authority:
    """Its key is only ever in this process's memory."""

    def __init__(self, scratch: str) -> None:
        """No command reaches `scratch`."""
        self._scratch = scratch
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _named(f"Handrail session {os.urandom(4).hex()}")
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self._certificate = self._issue(
            self._name, self._key, {x509.BasicConstraints(True, 0): True, signs_certificates: True}
        )
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()

    def context_for(self, host: str) -> ssl.SSLContext:
        """For answering as that host."""
        with self._lock:
            if len(self._contexts) > _MOST_HOSTS:
                self._contexts.clear()
            if host not in self._contexts:
                self._contexts[host] = self._new_context(host)
            return self._contexts[host]

    def have_trusted(self, folder: str, variables: Mapping[str, str], more: Iterable[str]) -> dict[str, str]:
        """Write what programs trust now, with this one, and give the variables that name those files."""
        contents = (
            read_small(os.path.realpath(path), _LARGEST_BUNDLE) for path in (*trusted_files(variables), *more)
        )
        found = (each for content in contents for each in _CERTIFICATE.findall(content or b""))
        certificates = list(dict.fromkeys((self._certificate.public_bytes(_PEM), *found)))
        bundle, store = f"{folder}/authorities.pem", f"{folder}/authorities.p12"
        write_own(bundle, b"\n".join(certificates) + b"\n")
        write_own(store, _for_java(certificates))
        write_own(for_wget := f"{folder}/wgetrc", os.fsencode(f"ca_certificate = {bundle}\n"))
        names = [name for name in (*CERTIFICATE_VARIABLES, "DENO_CERT") if name != "SSL_CERT_DIR"]
        java = f'"-Djavax.net.ssl.trustStore={store}" -Djavax.net.ssl.trustStoreType=PKCS12'
        return dict.fromkeys(names, bundle) | {"JAVA_TOOL_OPTIONS": java, "WGETRC": for_wget}

    def _new_context(self, host: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = dict.fromkeys((host, "localhost", "127.0.0.1", "::1") if is_loopback(host) else (host,))
        names = [x509.IPAddress(address) if (address := as_address(h)) else x509.DNSName(h) for h in hosts]
        extensions: dict[x509.ExtensionType, bool] = {
            x509.SubjectAlternativeName(names): False,
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]): False,
        }
        certificate = self._issue(_named(host[-64:]), key, extensions)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.num_tickets = 0
        # Python loads a key from nowhere but a file.
        with tempfile.NamedTemporaryFile(dir=self._scratch) as file:
            file.write(
                key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            )
            file.write(certificate.public_bytes(_PEM))
            file.flush()
            context.load_cert_chain(file.name)
        return context

    def _issue(
        self, name: x509.Name, key: ec.EllipticCurvePrivateKey, extensions: Mapping[x509.ExtensionType, bool]
    ) -> x509.Certificate:
        """`extensions` has whether each is critical. Python 3.13 wants the ids of both keys."""
        start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, name, key.public_key(), x509.random_serial_number(), start, start + _VALID_FOR
        )
        ids = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension, is_critical in {**extensions, **dict.fromkeys(ids, False)}.items():
            builder = builder.add_extension(extension, is_critical)
        return builder.sign(self._key, hashes.SHA256())


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _for_java(certificates: list[bytes]) -> bytes:
    entries = []
    # Some old authorities break rules that the library warns of, or enforces.
    with warnings.catch_warnings(action="ignore"):
        for number, certificate in enumerate(certificates):
            with suppress(ValueError):
                entries.append(
                    pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(certificate), b"%d" % number)
                )
    return pkcs12.serialize_java_truststore(entries, serialization.NoEncryption())
