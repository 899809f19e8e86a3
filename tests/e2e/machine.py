"""Ways to put a machine in some condition for one test, and to take it out again."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True).strip()


def stand_in(site, monkeypatch, program, script=""):
    """Puts a shell script first on the PATH. Returns a way to read the command lines of all stand-ins so far."""
    log = site.root / "calls"
    log.touch()
    site.write(f"bin/{program}", f'#!/bin/sh\necho "{program} $*" >> {log}\n{script}\n'.encode()).chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root / 'bin'}:{os.environ['PATH']}")
    return lambda: log.read_text().splitlines()


@contextmanager
def set_aside(*paths):
    """The files or folders are missing at first, and as they were afterwards."""

    def move(source, target):
        if os.path.lexists(source):
            shutil.move(source, target)

    for path in paths:
        move(path, f"{path}.aside")
    try:
        yield
    finally:
        for path in paths:
            subprocess.run(["rm", "-rf", path], check=True)
            move(f"{path}.aside", path)


@contextmanager
def proc_files(folder, **contents):
    """Shows ordinary files in /proc, in place of those that list what the real kernel must not be made to do."""
    real = folder / "proc"
    real.mkdir()
    output_of("mount", "--bind", "/proc", real)
    output_of("mount", "-t", "tmpfs", "proc", "/proc")
    try:
        for entry in real.iterdir():
            if entry.name not in contents:
                Path("/proc", entry.name).symlink_to(entry)
        for name, text in contents.items():
            Path("/proc", name).write_text(text)
        yield
    finally:
        output_of("umount", "/proc")
        output_of("umount", real)


@contextmanager
def loop_device(image, megabytes):
    with open(image, "wb") as file:
        file.truncate(megabytes << 20)
    device = output_of("losetup", "--find", "--show", "--partscan", image)
    with open(device, "rb"):
        # Detaching one that is open waits for it to be closed, so not even a killed test leaves it behind.
        output_of("losetup", "--detach", device)
        yield device
