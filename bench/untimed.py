"""The states and runners that the `wide` part leaves out. A test holds this list to the reference."""

from measure import print_heading, print_row

# By reason.
STATES = {
    "Needs the repositories of dnf or zypper": ["pkg.group_installed", "pkg.patch_installed", "pkg.patch_downloaded"],
    "Is only the package manager's download": ["pkg.downloaded"],
    "Rebuilds the policy, which is all `semodule`'s time": ["selinux.module_install", "selinux.module_remove"],
    "Is a step of `state.rollback`, and not for an SLS": ["journal.restore"],
    "Lasts until the events come": ["salt.wait_for_event"],
}
RUNNERS = {
    "Lasts until the events come": ["state.event"],
    "Lasts ten seconds by design": ["test.stream"],
    "Runs `brine-ssh`, which the `ssh` part times": ["ssh.cmd"],
    "Runs once, when a site moves to several masters": ["manage.share_store"],
}


def print_table() -> None:
    print_heading("Not timed", "Why", text_columns=2)
    for kind, reasons in (("State", STATES), ("Runner", RUNNERS)):
        for reason, names in reasons.items():
            print_row(f"{kind} " + ", ".join(f"`{name}`" for name in names), reason)
