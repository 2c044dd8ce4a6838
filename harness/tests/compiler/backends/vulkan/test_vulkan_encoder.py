import pytest
from samebits.compiler.backends.vulkan.spirv import check, instructions
from samebits.compiler.backends.vulkan.spirv.instructions import FORMATS, Format, encode


def test_every_instruction_agrees_with_the_tools(capsys):
    assert check.main() == 0
    count = len(FORMATS) - 1 + len(instructions.Glsl)
    assert capsys.readouterr().out == f"{count} of {count} instructions agree with spirv-as and spirv-dis\n"


def test_the_samples_use_every_enumerant():
    used = {(type(word), word) for uses in check.samples().values() for _, words in uses for word in words}
    kinds = [kind for kind in vars(instructions).values() if isinstance(kind, type(instructions.Glsl))]
    assert [member for kind in kinds for member in kind if (kind, member) not in used] == []


def test_the_check_sees_a_wrong_opcode(monkeypatch):
    samples = {"OpIAdd": check.samples()["OpIAdd"]}
    monkeypatch.setattr(check, "samples", lambda: samples)
    monkeypatch.setitem(FORMATS, "OpIAdd", Format(FORMATS["OpISub"].opcode, "trii"))
    assert "spirv-as gave" in check.check_encoder()["OpIAdd"]


def test_a_wrong_number_of_operands_is_refused():
    with pytest.raises(ValueError, match="OpIAdd cannot take 3"):
        encode([("OpIAdd", (1, 2, 3))], 4)
