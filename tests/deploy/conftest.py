import subprocess

import pytest
import yaml

from tests.support import ROOT

OVERLAYS = ["base", "overlays/multi-pod", "overlays/existing-scheduler"]


@pytest.fixture(scope="session")
def rendered():
    """Each overlay's manifests, by kind."""
    built = {name: subprocess.check_output(["kustomize", "build", ROOT / "deploy" / name]) for name in OVERLAYS}
    return {name: {item["kind"]: item for item in yaml.safe_load_all(text)} for name, text in built.items()}
