"""`mutationlab demo --graders`: audit the bundled lab's naive grader and its sound one."""

import sys
from dataclasses import replace
from math import inf
from pathlib import Path

from mutationlab.graders import audit, audit_report
from mutationlab.graders.plan import prepare
from mutationlab.origins.packs import bundled


def generate(folder: Path) -> list[str]:
    """Write metrics.json and verdicts.md, and return the lines to print."""
    lab = bundled("sample") / "lab"
    python = [sys.executable, "-I", "-S", "-B"]
    graders = [
        audit.Grader(
            name, [*python, str(lab / f"{name}_grader.py"), "--submission", audit.PLACEHOLDER]
        )
        for name in ("naive", "sound")
    ]
    with prepare(lab / "good", starter=lab / "starter", labels=lab / "labels.yml") as plan:
        # Nothing counts as slow here, since the output must not depend on the machine's load.
        results = [replace(result, reference_seconds=inf) for result in audit.audit(plan, graders)]
    audit_report.write(folder, plan, results)
    return audit_report.terminal(plan, results)
