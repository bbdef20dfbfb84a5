"""Certificates for servers on loopback."""

from pathlib import Path

from .process import Word, output_of


def make_certificate(stem: Path, *options: Word) -> tuple[Path, Path]:
    """STEM.pem and STEM.key."""
    chain, key = Path(f"{stem}.pem"), Path(f"{stem}.key")
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc"]
    output_of(
        "openssl", "req", "-x509", *kind, "-subj", f"/CN={stem.name}", "-out", chain, "-keyout", key, *options
    )
    return chain, key
