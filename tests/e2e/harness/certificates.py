"""Certificates for 127.0.0.1, and authorities to sign them."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True,
                          text=True).stdout


@dataclass
class Pair:
    certificate: Path
    key: Path

    @classmethod
    def issue(cls, directory, name, days=30, issuer=None):
        pair = cls(directory / f"{name}.crt", directory / f"{name}.key")
        signing = ["-CA", issuer.certificate, "-CAkey", issuer.key] if issuer else []
        openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-days", days,
                "-out", pair.certificate, "-keyout", pair.key, *signing)
        return pair

    def expiry(self):
        line = openssl("x509", "-in", self.certificate, "-noout", "-enddate")
        return ssl.cert_time_to_seconds(line.strip().partition("=")[2])
