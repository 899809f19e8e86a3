"""Run by Brine as a script, which puts this folder first on the path: `import salt` then finds the package here."""

import sys

if __name__ == "__main__":
    # Whatever PYTHONDONTWRITEBYTECODE says, or each job would compile Brine's package again.
    sys.dont_write_bytecode = False

    from brine_host.server import main

    main()
