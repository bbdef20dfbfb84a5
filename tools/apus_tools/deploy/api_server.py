"""docs/kubernetes.md, against a real API server on loopback. It has no kubelet, so no pod runs."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from .. import ROOT, install
from ..manual.reader import Reader
from ..manual.terminal import MismatchError, Terminal, eventually
from ..process import Word, words
from . import chart

RESTRICTED = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted", "warn": "restricted"},
            },
        }
    ],
}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def start(stack: ExitStack, reader: Reader, folder: Path) -> None:
    def spawn(name: str, *options: Word) -> None:
        log = stack.enter_context(open(folder / f"{name}.log", "w"))  # noqa: SIM115
        process = subprocess.Popen(words(install.program(name), *options), cwd=folder, stdout=log, stderr=log)
        stack.callback(stack.enter_context(process).kill)

    token, port = secrets.token_hex(16), free_port()
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    reader.write("tokens.csv", f"{token},admin,admin,system:masters\n")
    reader.write("admission.json", json.dumps(RESTRICTED))
    reader.do("openssl genrsa -out accounts.key 2048")
    spawn(
        "etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls={peer}",
    )
    spawn(
        "kube-apiserver",
        *(f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", f"--secure-port={port}", "--cert-dir=."),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--authorization-mode=RBAC"),
        *("--service-cluster-ip-range=10.96.0.0/24", "--token-auth-file=tokens.csv"),
        *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        *("--service-account-issuer=https://localhost", "--admission-control-config-file=admission.json"),
    )
    reader.do(f"kubectl config set-cluster c --server=https://127.0.0.1:{port} --insecure-skip-tls-verify")
    reader.do(f"kubectl config set-credentials u --token={token}")
    reader.do("kubectl config set-context c --cluster=c --user=u && kubectl config use-context c")
    eventually(lambda: reader.do("kubectl get --raw /readyz"))


def follow(reader: Reader, definitions: Path) -> None:
    reader.do(
        f"kubectl apply --server-side -f {definitions} && kubectl wait --for=condition=Established crd --all"
    )
    reader.do(f"ln -s {ROOT}/packaging .")
    reader.run("helm install apus packaging/helm/apus --namespace storage")
    reader.run("get secret apus")
    reader.save("mode: cluster", "values.yaml")
    reader.run("--namespace objects --create-namespace")
    reader.run("catalog.existingSecret")

    read_secrets = "kubectl -n objects get secret apus -o jsonpath='{.data}'"
    before = reader.do(read_secrets)
    reader.run("helm upgrade", prints="delete pod -l")
    if reader.do(read_secrets) != before:
        raise MismatchError("an upgrade made new secrets")
    reader.do("helm uninstall apus -n objects && kubectl -n objects get secret/apus cluster/apus-catalog")

    # An unknown field, or a pod that breaks the standard, is a warning.
    for values in (chart.NODE, [*chart.NODE, "mode=cluster"], chart.EVERYTHING):
        reader.write("flags", "\n".join(chart.flags(values)))
        apply = "kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f -"
        print(reader.do(f"xargs -a flags -d '\\n' helm template apus {chart.CHART} | {apply} && rm flags"))


def check(definitions: Path) -> None:
    programs = install.conda("etcd", "helm", "kube-apiserver", "kubectl")
    with tempfile.TemporaryDirectory(prefix="apus-kubernetes-") as scratch, ExitStack() as stack:
        reader = Reader("docs/kubernetes.md", Terminal({"PATH": f"{programs}:{os.defpath}", "HOME": scratch}))
        reader.do(f"cd {scratch}")
        start(stack, reader, Path(scratch))
        follow(reader, definitions)
