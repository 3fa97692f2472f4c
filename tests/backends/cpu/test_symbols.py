import subprocess

from support.paths import BUILD


def test_kernels_share_no_code_with_other_instruction_sets():
    """The linker keeps one copy of an inline function, which must run on every processor."""
    libraries = sorted((BUILD / "src/backends/cpu").glob("libtokenmill_kernels_*.a"))
    assert libraries
    for library in libraries:
        namespace = f"tokenmill::cpu::{library.stem.removeprefix('libtokenmill_kernels_')}::"
        listing = subprocess.check_output(["nm", "-C", "--defined-only", library], text=True)
        shared = [line for line in listing.splitlines() if " W " in line or " T " in line]
        assert shared
        assert [line for line in shared if namespace not in line] == []
