from samebits.reports.findings import Finding

SOURCE = "@vectorize\ndef kernel(a: Float64) -> Float64:\n    return a + 0.0\n"
FILES = {"kernel.py": SOURCE, "case.json": '{"format": 1}\n', "reproduce.sh": "#!/bin/sh\nqbe kernels.ssa\n"}


def finding(name, **fields):
    usual = {
        "target": "qbe",
        "kind": "wrong-value",
        "cause": "qbe drops `x + 0.0`",
        "source": SOURCE,
        "inputs": [{"Name": "a", "Type": "Float64", "Values": "-0.0 (0x8000000000000000)"}],
        "differences": [{"Element": "result 0", "Expected": "0.0", "Got": "-0.0"}],
        "versions": {"qbe": "1.2"},
        "reproducer": ["reproduce.sh"],
    }
    return Finding(name, **usual | fields)
