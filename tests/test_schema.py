import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import SERVERS
from tests.sites import post

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
EXAMPLES = os.environ.get("THREADLIFT_TEST_EXAMPLES", "4")


# Postgres refuses more kinds of value.
@pytest.mark.parametrize("database_url", ["postgres" if SERVERS["postgres"] else "sqlite"], indirect=True)
def test_schemathesis_finds_no_500_and_no_departure_from_the_schema(site):
    site.load(
        [post(str(thread), str((thread + turn) % 5), thread + turn / 9) for thread in range(9) for turn in range(3)]
    )
    site.run("learn")
    site.api.ok("PUT", "/influencers/0", {"audience": 5000})
    options = {
        "--header": f"Authorization: {site.api.headers['Authorization']}",
        "--checks": CHECKS,
        "--phases": "examples,fuzzing",
        "--max-examples": EXAMPLES,
        "--seed": "1",
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "120",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.api.base_url}/openapi.json"]
    run = subprocess.run(
        [*command, *(word for pair in options.items() for word in pair)], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-9000:]
