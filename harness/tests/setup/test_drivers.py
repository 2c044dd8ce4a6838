"""The drivers that have names: where they are found, and how they are installed."""

import json
import os

import pytest
from samebits.harness.setup import drivers
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.extras import needs_of


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with neither driver."""
    for name in (*drivers.DRIVER_VARIABLES, "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(drivers, "MANIFEST_FOLDERS", ())
    monkeypatch.setattr(drivers, "_BROWSER_FOLDERS", (tmp_path / "browser",))
    monkeypatch.setattr(drivers, "tools_folder", lambda: tmp_path / "samebits/bin")


def target(name):
    return make_targets([name], TargetSettings())[0]


def write_manifest(path, library):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"ICD": {"library_path": library}}))
    return str(path)


def manifest_of(name):
    return dict(target(name).options.tools.environment)["VK_DRIVER_FILES"]


@pytest.mark.parametrize("name", ["vulkan:swiftshader", "vulkan:lavapipe-conda"])
def test_a_missing_driver_names_the_command_that_installs_it(bare, name):
    assert target(name).missing().endswith(f"is not installed: run `samebits setup --targets {name}`")
    (need,) = needs_of(target(name))
    assert not need.is_present(None) and (need.installer or need.packages["debian"] == "chromium")


def test_the_users_own_swiftshader_comes_before_a_browsers(bare, tmp_path, monkeypatch):
    browsers = write_manifest(tmp_path / "browser/vk_swiftshader_icd.json", "./libvk_swiftshader.so")
    monkeypatch.setenv("VK_ICD_FILENAMES", other := write_manifest(tmp_path / "other.json", "libvulkan_lvp.so"))
    assert manifest_of("vulkan:swiftshader") == browsers
    own = write_manifest(tmp_path / "own.json", "build/libvk_swiftshader.so")
    monkeypatch.setenv("VK_ICD_FILENAMES", os.pathsep.join([other, own]))
    assert manifest_of("vulkan:SwiftShader") == own


def test_lavapipe_is_taken_from_the_active_conda_environment(bare, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    assert manifest_of("vulkan:lavapipe-conda").startswith(str(tmp_path / "samebits/lavapipe-conda"))
    active = write_manifest(tmp_path / f"env/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json", "lvp.so")
    assert manifest_of("vulkan:lavapipe-conda") == active
