"""Real git repositories, made without the developer's own settings."""

import os
import subprocess

IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}
AWKWARD_SETTINGS = {
    "status.showUntrackedFiles": "no",
    "core.autocrlf": "input",
    "core.splitIndex": "true",
    "core.quotePath": "true",
    "color.ui": "always",
    "diff.noprefix": "true",
    "diff.external": "false",
    "diff.renames": "copies",
    "merge.ff": "false",
    "merge.conflictStyle": "diff3",
    "merge.autoStash": "true",
    "pull.twohead": "ours",
    "branch.main.mergeOptions": "--no-commit --squash",
}


def git(folder, *arguments, check=True):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | IDENTITY
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files, message="Work"):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)


def repository(folder, files, settings={}):  # noqa: B006
    folder.mkdir()
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, files, "Start")
    for name, value in settings.items():
        git(folder, "config", name, value)
    return folder.resolve()


def on_disk(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def numbered(count):
    return "".join(f"line {number}\n" for number in range(count))
