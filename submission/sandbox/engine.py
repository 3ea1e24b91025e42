"""Docker or Podman, in the submission's own image and with the organisers' limits."""

import json
import logging
from dataclasses import dataclass

from feint.submission.contract import CPUS, MEMORY_BYTES

from .job import ACCOUNT, MOST_PROCESSES, Job, unique_name
from .probe import NoSandbox, ask, fault_of
from .supervisor import PROGRAMS, supervised_command

log = logging.getLogger(__name__)

# Both engines would hand the user's own on, passwords and all.
PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")


@dataclass(frozen=True)
class Host:
    """The machine that runs the containers, which may be a virtual one with fewer CPUs than this."""

    podman: bool  # it may be installed as `docker`
    cpus: int
    controllers: frozenset[str]  # the limits that it can enforce; a rootless engine may lack some

    @classmethod
    def read(cls, program: str) -> "Host":
        answer = ask([program, "info", "--format", "{{json .}}"])
        try:
            info = json.loads(answer)
            if host := info.get("host"):
                return cls(True, host["cpus"], frozenset(host.get("cgroupControllers") or ()))
            if errors := info.get("ServerErrors"):
                raise NoSandbox(errors[0])
            keys = {"cpu": "CpuCfsQuota", "memory": "MemoryLimit", "pids": "PidsLimit"}
            return cls(False, info["NCPU"], frozenset(name for name, key in keys.items() if info.get(key)))
        except (AttributeError, KeyError, ValueError) as error:
            raise NoSandbox(f"cannot make sense of `{program} info`") from error


class Engine:
    def __init__(self, program: str, image: str, gpu: bool) -> None:
        self.program, self.image, self.gpu = program, image, gpu
        self.description = f"{program}, in {image}"
        self.host = Host.read(program)
        if fault_of([program, "image", "inspect", image]):
            raise NoSandbox(f"{program} lacks the image {image}")
        if lacking := sorted(self._limits().keys() - self.host.controllers):
            log.warning("%s cannot set these limits here: %s", program, ", ".join(lacking))

    def command(self, job: Job) -> list[str]:
        mounts = job.prepare_mounts()
        sizes = dict(mounts.writable)
        options = ["--interactive", f"--shm-size={sizes.pop('/dev/shm')}"]
        options += [f"--tmpfs={inner}:rw,exec,size={size}" for inner, size in sizes.items()]
        # `z` lets SELinux show the container these folders, which are all temporary.
        options += [f"--volume={outer}:{inner}:ro,z" for inner, outer in mounts.read_only.items()]
        return [*self._prefix(job.name), *options, self.image, *supervised_command(job, job.confined_places)]

    def fault(self) -> str | None:
        script = "; ".join(f"command -v {name} || {{ echo it lacks {name} >&2; exit 1; }}" for name in PROGRAMS)
        container = unique_name()
        try:
            fault = fault_of([*self._prefix(container), self.image, "sh", "-c", script])
        finally:
            self._remove(container)
        return fault and f"{self.program} cannot start {self.image}: {fault}"

    def stop(self, job: Job) -> None:
        self._remove(job.name)

    def _remove(self, container: str) -> None:
        fault_of([self.program, "rm", "--force", "--volumes", container])

    def _prefix(self, container: str) -> list[str]:
        options = ["--rm", "--pull=never", "--network=none", "--read-only", "--log-driver=none", "--stop-timeout=0"]
        # Root, as the organisers ran it, is the one user that every engine maps, rootless or not.
        options += ["--user=0:0", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--ulimit=core=0"]
        options += [option for name, option in self._limits().items() if name in self.host.controllers]
        options += [f"--env={key}={value}" for key, value in ACCOUNT.items()]
        options += [f"--env={key}=" for name in PROXIES for key in (name, name.upper())]
        options += ["--device=nvidia.com/gpu=all" if self.host.podman else "--gpus=all"] if self.gpu else []
        return [self.program, "run", f"--name={container}", *options]

    def _limits(self) -> dict[str, str]:
        return {
            "cpu": f"--cpus={min(CPUS, self.host.cpus)}",  # Docker refuses more than it has
            "memory": f"--memory={MEMORY_BYTES}",
            "pids": f"--pids-limit={MOST_PROCESSES}",
        }
