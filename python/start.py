"""Run by Brine as a script, which puts this folder first on the path: `import salt` then finds the package here."""

import sys

if __name__ == "__main__":
    # Whatever PYTHONDONTWRITEBYTECODE says, or each job would compile Brine's package again.
    sys.dont_write_bytecode = False

    # Where the pip states install when they are given no bin_env.
    sys.path.insert(1, f"/var/lib/brine/python/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages")

    from brine_host.server import main

    main()
