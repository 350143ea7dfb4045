import tomllib

from tests.support.commands import ROOT, run_tocsin


def test_version_option_prints_the_project_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    result = run_tocsin("--version")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"tocsin {version}\n", "")
