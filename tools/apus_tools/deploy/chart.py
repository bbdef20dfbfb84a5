"""The Helm chart: its lint, and its pods as plain processes."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import ROOT, install
from ..cluster import postgres
from ..manual.terminal import MismatchError, eventually
from ..process import output_of
from . import clients
from .pods import Manifest, Pod, pods_of, secret_files, selects

CHART = ROOT / "packaging/helm/apus"
NAMESPACE = "objects"
TO_JSON = "import json, sys, yaml; json.dump([it for it in yaml.safe_load_all(sys.stdin) if it], sys.stdout)"
NODE = ["image.repository=registry.example.com/apus", "buckets={photos}", "monitoring.podMonitor=true"]
EVERYTHING = [
    *NODE,
    *("mode=cluster", "zones={a,b,c}", "tlsSecret=certificate", "encryptionSecret=root"),
    *("monitoring.alerts=true", "monitoring.dashboard=true", "ingress.host=s3.example.com"),
    *("ingress.tlsSecret=public", 'settings=store.cache_size = "1 MiB"', "storage.storageClass=disks"),
]


def flags(values: list[str]) -> list[str]:
    return [f"--set={value}" for value in values]


def render(values: list[str]) -> list[Manifest]:
    helm, python = install.program("helm"), install.python_environment("yaml", "pyyaml==6.0.3") / "python"
    output_of(helm, "lint", "--strict", CHART, *flags(values))
    text = output_of(helm, "template", "apus", CHART, "--namespace", NAMESPACE, *flags(values))
    return list(json.loads(output_of(python, "-c", TO_JSON, stdin=text)))


@contextmanager
def running(
    binary: Path, manifests: list[Manifest], known: dict[str, dict[str, bytes]]
) -> Iterator[list[Pod]]:
    with tempfile.TemporaryDirectory(prefix="apus-chart-") as scratch, ExitStack() as stack:
        pods, processes = list(pods_of(manifests, NAMESPACE, Path(scratch))), []
        for pod in pods:
            pod.mount(manifests, known)
            processes.append(stack.enter_context(pod.start(binary)))
            stack.callback(processes[-1].kill)
        for pod, process in zip(pods, processes, strict=True):
            pod.await_probes(process)
        yield pods


def try_out(binary: Path, values: list[str], given: dict[str, dict[str, bytes]]) -> list[Pod]:
    """`given` has the Secrets that the operator, or CloudNativePG, makes."""
    manifests = render(values)
    named = {(it["kind"], it["metadata"]["name"]): it for it in manifests}
    own = secret_files(named["Secret", "apus"])
    with running(binary, manifests, {"apus": own, **given}) as pods:
        fronts = [pod for pod in pods if selects(named["Service", "apus"]["spec"]["selector"], pod.labels)]
        eventually(lambda: fronts[0].execute(binary, "status", "--check"))
        first, last = (
            clients.Boto3(pod.url(), own["secret-key"].decode()) for pod in (fronts[0], fronts[-1])
        )
        eventually(lambda: first.do("put:a"))
        last.do("get:a")
        fronts[0].execute(binary, "user", "add", "shop:ann")

        monitor = named["PodMonitor", "apus"]["spec"]
        for pod in pods:
            port = pod.container["ports"][0]["name"]
            [endpoint] = [it for it in monitor["podMetricsEndpoints"] if it["port"] == port]
            token = own[endpoint["authorization"]["credentials"]["key"]].decode()
            is_reached = pod.url().startswith(f"{endpoint.get('scheme', 'http')}:")
            if not (is_reached and selects(monitor["selector"]["matchLabels"], pod.labels)):
                raise MismatchError(f"Prometheus would not scrape {pod.name}")
            clients.get(pod.url() + endpoint["path"], token)
            pod.execute(binary, "health", "--live")
    return pods


def certificate() -> dict[str, bytes]:
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=apus -keyout -"
    both = output_of("openssl", *options.split()).encode()
    return {"tls.crt": both, "tls.key": both}


def check(binary: Path) -> None:
    install.debian("openssl")
    render([*NODE, "mode=cluster", "catalog.existingSecret=catalog", "existingSecret=own"])
    print("Ran", *(pod.name for pod in try_out(binary, [*NODE, "storage.disks=3"], {})), flush=True)
    with postgres.running() as database:
        given = {
            "apus-catalog-app": {"uri": database.url.encode()},
            "certificate": certificate(),
            "root": {"root-key": secrets.token_hex(32).encode()},
        }
        print("Ran", *(pod.name for pod in try_out(binary, EVERYTHING, given)), flush=True)
