"""The tests that a tree keeps beside its states."""

from xml.etree import ElementTree

import pytest


@pytest.mark.parametrize(
    ("returned", "check", "status"),
    [
        (2, {"assertion": "assertEqual", "expected_return": "2"}, "Pass"),
        ("a", {"assertion": "assertEqual", "expected-return": "b"}, "Fail: b is not equal to a"),
        (
            "a",
            {"assertion": "assertEqual", "expected_return": "b", "print_result": False},
            "Fail: b is not equal to hidden",
        ),
        (2, {"assertion": "assertGreater", "expected_return": 3}, "Pass"),
        ({"a": {"b": [1]}}, {"assertion": "assertIn", "expected_return": 1, "assertion_section": "a:b"}, "Pass"),
        ("yes", {"assertion": "assertTrue"}, "Fail: yes not True"),
        ([], {"assertions": [{"assertion": "assertEmpty"}, {"assertion": "assertNotEmpty"}]}, "Fail"),
        (1, {"assertion": "assertEqual"}, "Fail - invalid test"),
        (1, {"assertion": "assertTrue", "skip": True}, "Skip"),
    ],
)
def test_assertions(site, returned, check, status):
    test = {"module_and_function": "test.echo", "args": [returned]} | check
    assert site.call("saltcheck.run_test", test=test)["status"] == status


def test_every_sls_of_the_top_file_is_tested(site):
    site.write("salt/top.sls", "base: {'*': [app, bare]}")
    site.write("salt/app/init.sls", "include: [.db]")
    site.write("salt/app/db.sls", "db: test.nop")
    site.write("salt/bare.sls", "bare: test.nop")
    for name, function in {"init": "true", "db": "false", "unused": "true"}.items():
        site.write(
            f"salt/app/saltcheck-tests/{name}.tst",
            f"{name}<: {{module_and_function: test.{function}, assertion: assertTrue}}",
        )
    app, bare, summary = site.call("saltcheck.run_highstate_tests")
    assert ({name: test["status"][:4] for name, test in app["app"].items()}, bare) == (
        {"init<": "Pass", "db<": "Fail"},
        {"bare": {}},
    )
    assert (summary["TEST RESULTS"]["Failed"], summary["TEST RESULTS"]["Missing Tests"]) == (1, 1)
    assert site.run("saltcheck.run_state_tests", "app").returncode == 1
    report = ElementTree.fromstring(site.call("saltcheck.run_state_tests", "app", check_all=True, junit=True))
    assert (len(report.findall(".//testcase")), len(report.findall(".//failure"))) == (3, 1)
    assert site.call("saltcheck.report_highstate_tests")["TEST REPORT RESULTS"]["States missing tests"] == ["bare"]
