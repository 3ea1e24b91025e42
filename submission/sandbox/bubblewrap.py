"""A sandbox without an image: the code sees the system's programs and libraries, and the Python that runs feint."""

import errno
import platform
import struct
import sys
from collections.abc import Mapping
from pathlib import Path

from feint.submission.contract import MEMORY_BYTES

from .job import ACCOUNT, MOST_PROCESSES, WRITTEN_BYTES, Job
from .probe import fault_of
from .supervisor import supervised_command

# For each processor: its code in linux/audit.h, and the numbers of add_key, request_key and keyctl.
KEYRING_CALLS = {"x86_64": (0xC000003E, (248, 249, 250)), "aarch64": (0xC00000B7, (217, 218, 219))}


class Bubblewrap:
    description = "bubblewrap, with this Python in place of the submission's image"

    def system(self) -> list[str]:
        """The options that make a root folder."""
        roots = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
        shown = [Path(root, part) for root in roots for part in ("bin", "sbin", "lib", "lib32", "lib64", "libexec")]
        shown += map(Path, ("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/sys/devices/system/cpu"))
        packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        shown += [Path(sys.prefix, "pyvenv.cfg"), *map(Path, packages)]
        options = [part for path in sorted(set(shown)) for part in ("--ro-bind-try", str(path), str(path))]
        search = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
        return [*options, "--setenv", "PATH", search, "--setenv", "PYTHONPATH", ":".join(packages)]

    def prefix(self, writable: Mapping[str, int] | None = None) -> list[str]:
        """The command up to its read-only mounts. `writable` gives the size of each tmpfs."""
        options = ["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
        options += ["--unshare-user", "--disable-userns"]  # or the code could mount a tmpfs of its own
        options += ["--clearenv", *(part for pair in ACCOUNT.items() for part in ("--setenv", *pair))]
        options += ["--proc", "/proc", "--dev", "/dev"]
        for inner, size in (writable or {"/tmp": WRITTEN_BYTES}).items():
            options += ["--size", str(size), "--tmpfs", inner]
        return ["bwrap", *options, "--remount-ro", "/dev", *self.system()]  # last, as a Python may live under /tmp

    def command(self, job: Job) -> list[str]:
        mounts, rules = job.prepare_mounts(), job.folder / "seccomp"
        rules.write_bytes(_keyring_filter())
        options = [part for inner, outer in mounts.read_only.items() for part in ("--ro-bind", str(outer), inner)]
        options += ["--remount-ro", "/", "--seccomp", "3", "--chdir", "/code"]
        confined = [*self.prefix(mounts.writable), *options, *_limits(), *supervised_command(job, job.confined_places)]
        return ["sh", "-c", 'exec "$@" 3<"$0"', str(rules), *confined]  # bwrap takes a filter only as an open file

    def fault(self) -> str | None:
        return fault_of([*self.prefix(), *_limits(), "true"]) if sys.platform == "linux" else "bubblewrap needs Linux"

    def stop(self, job: Job) -> None:
        """Its processes end with their namespace."""


def _limits() -> list[str]:
    """A command that sets the resource limits, and offers the code first if the machine runs out of memory."""
    import resource  # Windows has none

    # The data limit counts writable memory. One on address space would count reservations and mapped libraries.
    wanted = {"data": MEMORY_BYTES, "nproc": MOST_PROCESSES, "core": 0}
    options = []
    for name, limit in wanted.items():
        _, ours = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))
        options.append(f"--{name}={limit if ours == resource.RLIM_INFINITY else min(limit, ours)}")
    return ["prlimit", *options, "choom", "-n", "1000", "--"]


def _keyring_filter() -> bytes:
    """A seccomp program that hides the kernel's keyrings, since every run would inherit the same one."""
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, refuse = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x00050000 | errno.ENOSYS)
    program = []
    if platform.machine() in KEYRING_CALLS:
        processor, calls = KEYRING_CALLS[platform.machine()]
        # 32-bit calls have other numbers, so all are refused.
        program += [(load, 0, 0, 4), (if_equal, 1, 0, processor), refuse]
        program += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), refuse]
        program += [step for call in calls for step in ((if_equal, 0, 1, call), refuse)]
    return b"".join(struct.pack("HBBI", *step) for step in (*program, allow))
