"""Stands in for `docker` or `podman`: refuses what they are documented to refuse, and runs the rest under bubblewrap.

Its first argument is a folder. `settings.json` there describes the engine, and `calls` gets a line for each call.
"""

import json
import os
import sys
from itertools import takewhile
from pathlib import Path


def refuse(message):
    print(f"docker: Error response from daemon: {message}.\nSee 'docker run --help'.", file=sys.stderr)
    sys.exit(125)


def run(words, settings, stopped):
    options = [word.partition("=")[::2] for word in takewhile(lambda word: word.startswith("--"), words)]
    image, *command = words[len(options) :]
    if float(dict(options).get("--cpus", 0)) > settings["cpus"] * settings["cpu_quota"]:
        refuse("Range of CPUs is from 0.01 to 1.00")
    if image == settings["broken"] and "/input_images" in " ".join(command):
        refuse("error creating overlay mount")
    if stopped.exists():
        refuse("the daemon is not running")
    if image == "x/stops" and "/input_images" in " ".join(command):
        print(dict(options)["--name"])  # the supervisor's first message
        stopped.touch()
        sys.exit(125)
    confined = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--dev", "/dev"]
    confined += [word for name in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", name, name)]
    for option, value in options:
        if option == "--tmpfs":
            confined += ["--size", value.partition("size=")[2], "--tmpfs", value.partition(":")[0]]
        elif option == "--volume":
            outer, inner, mode = value.split(":")
            if "z" not in mode.split(","):
                refuse("SELinux denies the mount")
            confined += ["--ro-bind", outer, inner]
    if ("--interactive", "") not in options:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execvp("bwrap", [*confined, *command])


def main(folder, verb, *words):
    settings = json.loads(Path(folder, "settings.json").read_text())
    with Path(folder, "calls").open("a") as calls:
        print(json.dumps([verb, *words]), file=calls)
    if verb == "info" and settings["podman"]:
        controllers = ["memory", "pids", *["cpu"] * settings["cpu_quota"]]
        print(json.dumps({"host": {"cpus": settings["cpus"], "cgroupControllers": controllers}}))
    elif verb == "info":
        limits = {"CpuCfsQuota": settings["cpu_quota"], "MemoryLimit": True, "PidsLimit": True}
        print(json.dumps({"NCPU": settings["cpus"], **limits}))
    elif verb == "image" and words[-1] == "x/absent":
        refuse("No such image")
    elif verb == "run":
        run(words, settings, Path(folder, "stopped"))


if __name__ == "__main__":
    main(*sys.argv[1:])
