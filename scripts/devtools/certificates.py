"""A throwaway certificate authority, for servers on loopback."""

from dataclasses import dataclass
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization


@dataclass(frozen=True)
class Identity:
    cert_file: Path
    key_file: Path
    key_and_cert_file: Path


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ca = trustme.CA()
        self.ca_file = folder / "ca.pem"
        self.ca_file.write_bytes(self._ca.cert_pem.bytes())

    def issue(self, name: str) -> Identity:
        """A certificate that is good for a client, or for a server on loopback."""
        issued = self._ca.issue_cert("127.0.0.1", "localhost", common_name=name)
        cert = issued.cert_chain_pems[0].bytes()
        # Java reads keys only as PKCS #8.
        key = serialization.load_pem_private_key(
            issued.private_key_pem.bytes(), password=None
        ).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        identity = Identity(*(self._folder / f"{name}.{kind}" for kind in ("crt", "key", "pem")))
        identity.cert_file.write_bytes(cert)
        identity.key_file.write_bytes(key)
        identity.key_and_cert_file.write_bytes(key + cert)
        return identity
