"""TRX, NUnit, xUnit.net and CTRF."""

import json

import pytest

TRX = """<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010">
<ResultSummary outcome="Failed"/><Results>
  <UnitTestResult testId="1" testName="Shop.Cart.Adds" outcome="Passed" duration="00:01:02.5"/>
  <UnitTestResult testId="2" testName="Sums" outcome="Failed"><InnerResults>
    <UnitTestResult testId="9" testName="Sums(1.5)" outcome="Timeout">
      <Output><ErrorInfo><Message>Expected 2</Message><StackTrace>at Sums()</StackTrace></ErrorInfo></Output>
    </UnitTestResult></InnerResults></UnitTestResult>
  <UnitTestResult testId="1" testName="Waits" outcome="NotExecuted"/>
</Results><TestDefinitions>
  <UnitTest id="1"><TestMethod className="Shop.Cart"/></UnitTest>
  <UnitTest id="2"><TestMethod className="Shop.Cart, Shop, Version=1.0"/></UnitTest>
</TestDefinitions></TestRun>"""
NUNIT_3 = """<test-run result="Failed"><test-suite type="TestFixture" fullname="Shop.Cart" result="Failed" site="Child">
  <failure><message>One or more child tests had errors</message></failure>
  <test-case name="Adds" fullname="Shop.Cart.Adds" result="Passed"/>
  <test-case name="Sums(1.5)" fullname="Shop.Cart.Sums(1.5)" result="Failed">
    <failure><message>Expected 2</message></failure>
    <assertions><assertion><message>Expected 2</message></assertion></assertions></test-case>
  <test-case name="Waits" fullname="Shop.Cart.Waits" result="Skipped" label="Ignored"/>
</test-suite></test-run>"""
NUNIT_2 = """<test-results><test-suite name="Shop.dll" success="False"><results>
  <test-case name="Shop.Cart.Adds" executed="True" success="True"/>
  <test-case name="Shop.Cart.Sums(1.5)" result="Error"><failure><message>Expected 2</message></failure></test-case>
  <test-case name="Shop.Cart.Waits" executed="False"/>
</results></test-suite></test-results>"""
XUNIT = """<assemblies><assembly><errors/><collection>
  <test name="Shop.Cart.Adds" type="Shop.Cart" result="Pass"/>
  <test name="Shop.Cart.Sums(1.5)" type="Shop.Cart" result="Fail">
    <failure><message>Expected 2</message></failure></test>
  <test name="Waits" type="Shop.Cart" result="Skip"><reason>later</reason></test>
</collection></assembly></assemblies>"""
TESTS = [
    {"name": "Adds", "suite": "Shop.Cart", "status": "passed", "duration": 3},
    {"name": "Sums(1.5)", "suite": ["Shop.Cart"], "status": "failed", "message": "Expected 2"},
    {"name": "Waits", "suite": "Shop.Cart", "status": "pending"},
]
CTRF = json.dumps({"results": {"tests": TESTS}}, indent=1)


def reasons_of(project, reports):
    project.write(reports)
    project.configure(*({"name": name, "run": f"cp {name} {{report}}"} for name in reports))
    return project.reasons()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_same_tests(project, encoding):
    reports = {"trx": TRX, "nunit3": NUNIT_3, "nunit2": NUNIT_2, "xunit": XUNIT, "ctrf": CTRF}
    results = {"Adds": "passed", "Sums(1.5)": "Expected 2", "Waits": "skipped"}
    assert reasons_of(project, {name: text.encode(encoding) for name, text in reports.items()}) == {
        f"{suite}::Shop.Cart::{name}": result for suite in reports for name, result in results.items()
    }


def test_trouble_outside_the_tests_and_other_formats_fail_with_the_cause(project):
    aborted = '<RunInfos><RunInfo outcome="Error"><Text>The active test run was aborted.</Text></RunInfo></RunInfos>'
    cleanup = '<errors><error type="fixture-cleanup"><failure><message>still open</message></failure></error></errors>'
    cases = {
        "aborted": (TRX.replace('"Failed"/>', f'"Failed">{aborted}</ResultSummary>'), "run was aborted"),
        "cleanup": (XUNIT.replace("<errors/>", cleanup), "still open"),
        "cancelled": (NUNIT_3.replace("<test-run ", '<test-run label="Cancelled" '), "Cancelled"),
        "short": (TRX[:300], "cut short"),
        "html": ("<html><p>ok</p></html>", "starts with <html>; write JUnit XML, TAP, TRX"),
        "json": ('{"stats": {}}', "no list at results.tests; write JUnit XML"),
        "half": (CTRF[:50], "cut short or is not JSON"),
        "status": (CTRF.replace("pending", "broken"), "test 3 of the CTRF report needs a status"),
    }
    reports = {name: report for name, (report, _) in cases.items()} | {"down": NUNIT_3.replace("Child", "TearDown")}
    reasons = reasons_of(project, reports)
    assert {name: cause in reasons[name] for name, (_, cause) in cases.items()} == dict.fromkeys(cases, True)
    assert "down::Shop.Cart" in reasons
