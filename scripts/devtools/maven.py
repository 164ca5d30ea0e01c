"""Fetches jars with Maven."""

import os
import ssl
import warnings
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

from scripts.devtools.cache import CACHE, run

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)
_POM = (
    "<project><modelVersion>4.0.0</modelVersion>"
    "<groupId>poolwatch</groupId><artifactId>jars</artifactId><version>0</version>"
    "<dependencies>{}</dependencies></project>"
)


def fetch(mvn: Path, artifacts: Iterable[str], into: Path) -> None:
    """Copies each `GROUP:ARTIFACT:VERSION`, and all that it needs, into a folder."""
    dependencies = "".join(_DEPENDENCY.format(*name.split(":")) for name in artifacts)
    (into / "pom.xml").write_text(_POM.format(dependencies))
    env = environment(mvn)
    if mvn.is_relative_to(CACHE):
        env["MAVEN_OPTS"] = f"{_trust_system_cas(into)} {env.get('MAVEN_OPTS', '')}"
    run(mvn, "--batch-mode", "--quiet", _COPY, "-DoutputDirectory=.", cwd=into, env=env)


def environment(program: Path) -> dict[str, str]:
    """One in which Maven finds the Java beside it, or else the one on PATH."""
    env = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    env.pop("JAVA_HOME", None)
    return env


def _trust_system_cas(folder: Path) -> str:
    """Java's options for that. conda-forge's Java has its own list, without a site's CA."""
    trusted = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not trusted:
        return ""
    with warnings.catch_warnings(action="ignore"):  # Some old roots break today's rules.
        cas = [pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(c), None) for c in trusted]
    store = pkcs12.serialize_java_truststore(cas, BestAvailableEncryption(b"public"))
    (folder / "cas.p12").write_bytes(store)
    return "-Djavax.net.ssl.trustStore=cas.p12 -Djavax.net.ssl.trustStorePassword=public"
