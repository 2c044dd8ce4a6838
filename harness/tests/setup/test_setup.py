import os
import subprocess
import sys
from dataclasses import replace

import pytest
from samebits.compiler.backends.vulkan.device import api
from samebits.harness.cli import main
from samebits.harness.commands import setup
from samebits.harness.errors import Unavailable
from samebits.harness.interpreters.spirv import disassemble
from samebits.harness.setup import packages
from samebits.harness.setup.install import unpack_qbe
from samebits.harness.setup.packages import QBE, Need, missing_needs, plan_for
from samebits.harness.targets.backends import vulkan
from samebits.harness.targets.extras import NEEDS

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
    assert QBE not in missing_needs({**os.environ, "QBE": "/nowhere/qbe"}, NEEDS)


def test_qbe_is_unpacked_from_the_systems_own_mirror(apt, tmp_path):
    apt()
    assert subprocess.check_output([unpack_qbe(tmp_path / "tools")], text=True) == "unpacked\n"
    log = (tmp_path / "log").read_text()
    assert "file:/mirror/ trixie main" in log and "signed-by=" in log and "Dir::State::Lists" in log

    script(tmp_path / "bin/apt-get", "#!/bin/sh\necho no network >&2\nexit 100\n")
    with pytest.raises(Unavailable, match="no network"):
        unpack_qbe(tmp_path / "tools")


@pytest.fixture
def apt(tmp_path, monkeypatch):
    """Installs a stand-in for apt-get, with a package of qbe to download. More cases of its script go in front."""
    script(tmp_path / "package/usr/bin/qbe", "#!/bin/sh\necho unpacked\n")
    script(tmp_path / "package/DEBIAN/control", "Package: qbe\nVersion: 1.2-3\nArchitecture: all\n")
    (tmp_path / "package/DEBIAN").chmod(0o755)
    subprocess.run(["dpkg-deb", "-b", "package", "qbe_1.2-3_all.deb"], cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def install(cases=""):
        script(tmp_path / "bin/apt-get", APT.format(folder=tmp_path).replace('"$*" in\n', f'"$*" in\n{cases}\n'))
        return tmp_path / "log"

    return install


def test_a_third_partys_source_is_not_taken_for_debians(apt, tmp_path):
    log = apt(
        "*no-release-info*) printf 'bookworm file:/vendor/\\nbookworm file:/mirror/\\n' ;;\n"
        "indextargets*) printf 'bookworm file:/vendor/ Docker/Docker CE\\nbookworm file:/mirror/ Debian/Debian\\n' ;;\n"
        f'*" update "*) cat sources.list >>"{tmp_path}/log" ;;'
    )
    unpack_qbe(tmp_path / "tools")
    assert "file:/mirror/ trixie" in log.read_text() and "vendor" not in log.read_text()


def test_before_any_update_debians_signature_tells_its_source(apt, tmp_path):
    log = apt(
        "*no-release-info*) printf 'bookworm file:/vendor/\\nbookworm file:/mirror/\\n' ;;\nindextargets*) ;;\n"
        '*" update "*) ! grep -q vendor sources.list ;;'
    )
    unpack_qbe(tmp_path / "tools")
    assert "file:/mirror/ trixie" in log.read_text()


@pytest.mark.parametrize(
    ("release", "unpacks"),
    [
        ({"ID": "raspbian", "ID_LIKE": "debian", "VERSION_CODENAME": "bookworm"}, True),
        ({"ID": "linuxmint", "ID_LIKE": "debian", "VERSION_ID": "6", "DEBIAN_CODENAME": "bookworm"}, True),
        ({"ID": "elementary", "ID_LIKE": "ubuntu", "UBUNTU_CODENAME": "jammy"}, True),
        ({"ID": "ubuntu", "ID_LIKE": "debian", "VERSION_CODENAME": "noble"}, False),
    ],
)
def test_a_derivative_is_known_by_the_release_that_it_is_built_on(release, unpacks):
    plan = plan_for(NEEDS, release)
    assert (plan.automatic, plan.unpacks_qbe, "qbe" in plan.commands[-1]) == (True, unpacks, not unpacks)


def test_a_package_that_apt_lacks_holds_up_no_other(apt, tmp_path, monkeypatch):
    apt(f'update | install*qbe*) exit 100 ;;\ninstall*widget) touch "{tmp_path}/widget" ;;')
    script(tmp_path / "bin/sudo", '#!/bin/sh\nexec "$@"\n')
    qbe = replace(QBE, is_present=lambda _: (tmp_path / "tools/qbe").exists(), variables=())
    widget = Need("widget", lambda _: (tmp_path / "widget").exists(), {"debian": "widget"})
    monkeypatch.setattr(packages, "QBE", qbe)
    monkeypatch.setattr(setup, "NEEDS", (qbe, widget))
    monkeypatch.setattr(setup, "os_release", lambda: {"ID": "derived", "ID_LIKE": "debian"})
    monkeypatch.setattr(setup, "tools_folder", lambda: tmp_path / "tools")
    assert main(["setup", "--yes"]) == 0
    assert sorted(path.name for path in (tmp_path / "tools").iterdir()) == ["qbe", "qbe.version"]


def test_homebrews_tools_loader_and_drivers_are_found(tmp_path, monkeypatch):
    for name in ("bin/spirv-val", "share/vulkan/icd.d/lvp.json"):
        script(tmp_path / name, "")
    (tmp_path / "lib").mkdir()
    subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", tmp_path / "lib/libbrewed.so"], check=True)
    monkeypatch.setitem(api._LOADER_NAMES, sys.platform, "libbrewed.so")
    monkeypatch.setattr(vulkan, "MANIFEST_FOLDERS", ())
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))

    def missing():
        wanted = [need for need in NEEDS if "Vulkan" in need.name or "SPIRV" in need.name]
        return len(missing_needs(os.environ, [replace(need, variables=()) for need in wanted]))

    before = missing()
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
    assert before >= 2 and missing() == 0
    script(tmp_path / "bin/spirv-dis", "#!/bin/sh\necho brewed")
    assert disassemble(b"") == "brewed\n"


def test_nothing_is_installed_unasked(tmp_path):
    script(tmp_path / "bin/apt-get", APT.format(folder=tmp_path))
    environment = {"PATH": str(tmp_path / "bin"), "XDG_DATA_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "samebits.harness.cli", "setup"]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 3
    assert "Missing: a C compiler, qbe" in done.stdout + done.stderr
    assert not (tmp_path / "log").exists()
