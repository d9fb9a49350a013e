import subprocess
import sys
from pathlib import Path

import pytest

from support import need, need_modules, unavailable

need_modules("ray")


@pytest.mark.timeout(300)
def test_the_example_and_a_remote_toolbox_on_one_start_of_ray(base, ws):
    # Ray tries an outside address when it starts, so it gets a network with nothing but loopback.
    need("unshare", "ip")
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        unavailable("user namespaces")
    script = 'ip link set lo up && mount --bind "$0" /tmp && PYTHONPATH="$3" "$1" "$2"'
    (base / "tmp").mkdir()
    driver = Path(__file__).with_name("ray_driver.py")
    command = [*apart, "sh", "-c", script, base / "tmp", sys.executable, driver, driver.parent.parent]
    done = subprocess.run(command, cwd=ws, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "2 of 4 candidates passed." in done.stdout
