"""Make AppWrapper an external framework in the Kueue of the cluster that a kubeconfig names."""

import sys

import yaml

from kueue_appwrapper.install.render import kueue_patch
from tests.e2e.harness.client import SandboxClient

KEY = "controller_manager_config.yaml"

client = SandboxClient.from_kubeconfig(sys.argv[1]).within("kueue-system")
config = yaml.safe_load(client.get("configmaps", "kueue-manager-config")["data"][KEY])
patch = {"data": {KEY: yaml.safe_dump(config | kueue_patch())}}
client.patch("configmaps", "kueue-manager-config", patch)
