"""What the stand-ins for SGX-LKL's two launchers share."""

import json
import os
import subprocess
import sys


def note(tool):
    with open(os.environ["STANDIN_LOG"], "a") as log:
        print(json.dumps([tool, *sys.argv[1:]]), file=log)


def run_from(arguments, cwd, env):
    """Run the host's program, if the ext4 image holds it and the working folder."""
    disk = os.environ.get("SGXLKL_HD") or arguments.pop(0)
    for path in (arguments[0], cwd):
        command = ["/sbin/debugfs", "-R", f'stat "{path}"', disk]
        if b"Inode:" not in subprocess.run(command, capture_output=True, check=False).stdout:
            sys.exit(f"[[  SGX-LKL ]] FAIL: {path}: No such file or directory")
    os.chdir(cwd)
    os.execve(arguments[0], arguments, env)
