"""A small run of scripts/survive_kills.py: real processes, a real Dask cluster, and real kills."""

import runpy
from pathlib import Path

import pytest
from samebits.compiler.options import Tools
from samebits.harness.campaign.cluster.shipping import pack, tool_variables, unpack

SCRIPT = Path(__file__).parents[4] / "scripts/survive_kills.py"
SMALL_KERNELS = 3087  # a seed whose first kernels are quick to reduce


def test_a_campaign_that_is_killed_and_resumed_on_a_cluster_that_loses_a_worker_is_unharmed(tmp_path):
    test = runpy.run_path(str(SCRIPT))["KillTest"](
        tmp_path, kernels=8, seed=SMALL_KERNELS, faults="s/ sub / add /", jobs=1
    )
    unbroken = test.unbroken()
    assert unbroken["findings"] and unbroken["runs"] == 1
    test.kill_once("dask", kernels=1, delay=0)
    assert test.on_dask() == unbroken
    test.require_clean()


def test_a_job_uses_the_workers_own_tools_unless_others_were_named(monkeypatch):
    here, there = Tools(("/here/cc",), ("/here/my qbe",)), Tools(("/there/cc",), ("/there/qbe",))
    variant = Tools(("clang",), here.qbe)
    arrived = unpack(pack([here, variant], here), there)
    assert arrived == [there, Tools(("clang",), there.qbe)]
    assert unpack(pack(arrived, there), here) == [here, variant]
    monkeypatch.setattr("os.environ", {"QBE": "my qbe"})
    assert tool_variables(here) == {"QBE": "'/here/my qbe'"}


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1"])
def test_a_bad_address_is_bad_input(address):
    from samebits.harness.campaign.cluster.client import Cluster
    from samebits.harness.errors import BadInput

    with pytest.raises(BadInput, match="not a scheduler's address"):
        Cluster(address, (), print)
