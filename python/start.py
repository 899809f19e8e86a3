"""Run by Brine as a script, which puts this folder first on the path: `import salt` then finds the package here."""

from brine_host.server import main

main()
