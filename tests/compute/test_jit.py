import os
import subprocess
import sys

import pytest

KERNEL_SOURCE = """
from musicrepro.compute.jit import compile_kernel

@compile_kernel(error_model="numpy")
def divide(numerator, denominator):
    return numerator / denominator

print(divide(1.0, 0.0))
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_kernel_runs_and_is_cached_only_in_writable_directory(tmp_path, is_writable):
    script = tmp_path / "kernel.py"
    script.write_text(KERNEL_SOURCE)
    home = tmp_path / "home"
    if not is_writable:  # a file in place of a directory also stops root
        home.touch()
        (tmp_path / "__pycache__").touch()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, script], env=environment, text=True) == "inf\n"
    assert bool(list(tmp_path.rglob("*.nbi"))) == is_writable
