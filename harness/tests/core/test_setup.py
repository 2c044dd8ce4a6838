import os
import subprocess
import sys

import pytest
from samebits.harness.errors import Unavailable
from samebits.harness.tools.install import unpack_qbe
from samebits.harness.tools.packages import NEEDS, QBE, missing_needs, plan_for

# Stands in for apt-get: it notes its arguments, and "downloads" a package that was built for the test.
APT = """#!/bin/sh
echo "$*" >>"{folder}/log"
case "$*" in
    indextargets*) printf 'bookworm-security file:/security/\\nbookworm file:/mirror/\\n' ;;
    *"download qbe") cat sources.list >>"{folder}/log"; cp "{folder}/qbe_1.2-3_all.deb" . ;;
esac
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_debian_13_takes_everything_from_its_packages():
    plan = plan_for(NEEDS, {"ID": "debian", "VERSION_ID": "13"})
    assert plan.automatic and not plan.unpacks_qbe
    assert {"gcc", "qbe", "libvulkan1", "mesa-vulkan-drivers", "spirv-tools"} < set(plan.commands[-1])


def test_debian_12_unpacks_qbe_without_root():
    release = {"ID": "debian", "VERSION_ID": "12"}
    assert "qbe" not in plan_for(NEEDS, release).commands[-1]
    plan = plan_for([QBE], release)
    assert plan.unpacks_qbe and not plan.commands


@pytest.mark.parametrize(("system", "words"), [("fedora", ("dnf", "install")), ("macos", ("brew", "install"))])
def test_other_systems_are_only_told_the_command(system, words):
    plan = plan_for([QBE], {"ID": system})
    assert (plan.automatic, plan.commands) == (False, ((*words, "qbe"),))


def test_a_tool_that_the_user_chose_is_left_alone():
    assert QBE not in missing_needs({**os.environ, "QBE": "/nowhere/qbe"})


def test_qbe_is_unpacked_from_the_systems_own_mirror(tmp_path, monkeypatch):
    script(tmp_path / "package/usr/bin/qbe", "#!/bin/sh\necho unpacked\n")
    script(tmp_path / "package/DEBIAN/control", "Package: qbe\nVersion: 1.2-3\nArchitecture: all\n")
    (tmp_path / "package/DEBIAN").chmod(0o755)
    subprocess.run(["dpkg-deb", "-b", "package", "qbe_1.2-3_all.deb"], cwd=tmp_path, check=True, capture_output=True)
    script(tmp_path / "bin/apt-get", APT.format(folder=tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    assert subprocess.check_output([unpack_qbe(tmp_path / "tools")], text=True) == "unpacked\n"
    log = (tmp_path / "log").read_text()
    assert "file:/mirror/ trixie main" in log and "signed-by=" in log and "Dir::State::Lists" in log

    script(tmp_path / "bin/apt-get", "#!/bin/sh\necho no network >&2\nexit 100\n")
    with pytest.raises(Unavailable, match="no network"):
        unpack_qbe(tmp_path / "tools")


def test_nothing_is_installed_unasked(tmp_path):
    script(tmp_path / "bin/apt-get", APT.format(folder=tmp_path))
    environment = {"PATH": str(tmp_path / "bin"), "XDG_DATA_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "samebits.harness.cli", "setup"]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 3
    assert "Missing: a C compiler, qbe" in done.stdout + done.stderr
    assert not (tmp_path / "log").exists()
