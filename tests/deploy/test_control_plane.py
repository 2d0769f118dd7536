"""The manifests on a real API server and controller manager. No node runs the pods."""

import json
import secrets
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.servers import free_port, is_listening, process, wait_until
from tests.support import ROOT

PODS = {"base": 1, "overlays/multi-pod": 3, "overlays/existing-scheduler": 1}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    etcd, peer, api = (free_port() for _ in range(3))
    subprocess.run(["openssl", "genrsa", "-out", "sa.key", "2048"], cwd=folder, check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{api}", "certificate-authority": "certs/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))

    def call(*arguments, check=True, **options):
        flags = "--kubeconfig", folder / "kubeconfig", "--cache-dir", folder / "cache", "--warnings-as-errors"
        result = subprocess.run(["kubectl", *flags, *arguments], capture_output=True, text=True, **options)
        assert not (check and result.returncode), result.stderr
        return result

    with ExitStack() as stack:

        def start(line):
            stack.enter_context(process(*line.split(), cwd=folder))

        start(
            f"etcd --data-dir etcd --listen-client-urls http://127.0.0.1:{etcd} "
            f"--advertise-client-urls http://127.0.0.1:{etcd} --listen-peer-urls http://127.0.0.1:{peer}"
        )
        start(
            f"kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --secure-port={api} "
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs "
            "--service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=https://kubernetes.default.svc "
            "--service-account-key-file=sa.key --service-account-signing-key-file=sa.key "
            "--token-auth-file=tokens.csv --authorization-mode=RBAC"
        )
        wait_until(lambda: is_listening(api) and call("get", "--raw", "/readyz", check=False).returncode == 0, 120)
        start(
            "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false "
            "--service-account-private-key-file=sa.key --root-ca-file=certs/apiserver.crt "
            "--controllers=cronjob,job,serviceaccount,garbagecollector,ttl-after-finished,namespace"
        )
        for overlay in PODS:
            namespace = overlay.rpartition("/")[2]
            call("create", "namespace", namespace)
            call(
                "label",
                "namespace",
                namespace,
                *(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")),
            )
            call("apply", "-n", namespace, "-k", ROOT / "deploy" / overlay)
            call("patch", "-n", namespace, "cronjob/daskclust", "-p", '{"spec": {"schedule": "* * * * *"}}')
        yield call


def items(kubectl, namespace, kind):
    return json.loads(kubectl("get", "-n", namespace, kind, "-o", "json").stdout)["items"]


@pytest.mark.parametrize(("overlay", "count"), PODS.items())
def test_the_cronjob_creates_its_pods_and_exit_2_is_not_retried(kubectl, overlay, count):
    namespace = overlay.rpartition("/")[2]
    pods = wait_until(lambda: found if len(found := items(kubectl, namespace, "pods")) == count else None, 120)
    kubectl("patch", "-n", namespace, "cronjob/daskclust", "-p", '{"spec": {"suspend": true}}')

    # With no node, the test reports the exit as a kubelet would.
    container = {"name": "daskclust", "image": "daskclust", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Failed", "containerStatuses": [container | {"state": {"terminated": {"exitCode": 2}}}]}
    kubectl(
        "patch",
        "-n",
        namespace,
        "pod",
        pods[0]["metadata"]["name"],
        "--subresource=status",
        "-p",
        json.dumps({"status": status}),
    )
    conditions = wait_until(lambda: items(kubectl, namespace, "jobs")[0]["status"].get("conditions"))
    assert conditions[0]["reason"] == "PodFailurePolicy"


def test_the_server_would_refuse_a_pod_that_is_not_restricted(kubectl, rendered):
    cronjob = json.dumps(rendered["base"]["CronJob"]).replace('"runAsNonRoot": true', '"runAsNonRoot": false')
    result = kubectl("apply", "-n", "base", "--dry-run=server", "-f", "-", input=cronjob, check=False)
    assert result.returncode
    assert "PodSecurity" in result.stderr
