"""Keys for one run. A Dask scheduler runs code for whoever connects, so ours admit only these."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed.security import Security

_ROLES = ("client", "scheduler", "worker")
_PREFIX = "DASK_DISTRIBUTED__COMM__"


@dataclass(frozen=True)
class RunKeys:
    """A self-signed certificate and its key, as PEM, that every party presents and trusts."""

    cert: str
    key: str = field(repr=False)

    @classmethod
    def generate(cls) -> RunKeys:
        """Unlike `Security.temporary`, this takes a millisecond and allows for unequal clocks."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gwfm")])
        now = datetime.now(UTC)
        cert = (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=365))
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return cls(cert.public_bytes(pem).decode(), secret.decode())

    def security(self) -> Security:
        files = {f"tls_{role}_{kind}": pem for role in _ROLES for kind, pem in vars(self).items()}
        return Security(require_encryption=True, tls_ca_file=self.cert, **files)

    def environment(self) -> dict[str, str]:
        """The same as Dask's variables: other users can read a command line, but not these."""
        return {
            f"{_PREFIX}REQUIRE_ENCRYPTION": "True",
            f"{_PREFIX}TLS__CA_FILE": self.cert,
            **{
                f"{_PREFIX}TLS__{role}__{kind}".upper(): pem
                for role in _ROLES
                for kind, pem in vars(self).items()
            },
        }
