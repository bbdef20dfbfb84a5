"""boto3 and HTTP, against a store on this machine. What goes wrong is a mismatch, and so can be retried."""

import ssl
import subprocess
import urllib.request
from dataclasses import dataclass

from .. import install
from ..manual.terminal import MismatchError
from ..process import words

BOTO3 = """
import sys, warnings, boto3, botocore.config
warnings.simplefilter("ignore")
url, access_key, bucket, *steps = sys.argv[1:]
s3 = boto3.client(
    "s3", "us-east-1", endpoint_url=url, verify=False, aws_access_key_id=access_key,
    aws_secret_access_key=input(),
    config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}),
)
for verb, name in (step.split(":") for step in steps):
    if verb == "make":
        s3.create_bucket(Bucket=bucket)
    elif verb == "put":
        s3.put_object(Bucket=bucket, Key=name, Body=name.encode() * 1000)
    else:
        assert s3.get_object(Bucket=bucket, Key=name)["Body"].read() == name.encode() * 1000, name
"""


@dataclass(frozen=True)
class Boto3:
    url: str
    secret: str
    bucket: str = "photos"
    access_key: str = "admin"

    def do(self, *steps: str) -> None:
        """Each step is `make:`, for the bucket, `put:NAME` or `get:NAME`."""
        command = words(
            install.swift() / "python", "-c", BOTO3, self.url, self.access_key, self.bucket, *steps
        )
        done = subprocess.run(command, input=self.secret, capture_output=True, text=True, check=False)
        if done.returncode:
            raise MismatchError(f"boto3 failed at {self.url}:\n{done.stderr[-600:]}")


def get(url: str, token: str = "") -> str:
    """It takes any certificate, as a kubelet's probe does."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
    try:
        with opener.open(request, timeout=30) as answer:
            return str(answer.read().decode())
    except OSError as error:
        raise MismatchError(f"GET {url}: {error}") from error
