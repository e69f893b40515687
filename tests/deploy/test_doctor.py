import json

from tests.tools import call_hdrtv


def test_doctor_lists_everything_with_a_reason():
    findings = {each["name"]: each for each in json.loads(call_hdrtv("doctor", "--json").stdout)["findings"]}
    assert list(findings) == ["tensorrt", "torch", "cpu", "x265", "nvenc", "av1", "h264", "prores", "dnxhr", "ffv1"]
    assert findings["cpu"]["works"] and findings["x265"]["works"] and findings["dnxhr"]["works"]
    assert all(each["works"] or "needs" in each["detail"] for each in findings.values())
