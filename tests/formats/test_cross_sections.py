import pytest

from sheltie import InputError, Theory, read_theory


@pytest.mark.parametrize(
    "text",
    [
        "mass,cross_section\n600,6\n900,2.5e-1\n",
        '\ufeff"mass";"σ [fb]"\r\n900;0.25;\r\n\r\n600;6;\r\n;;\r\n',
        "# NLO\nZ' production\n mass   sigma in fb\n 600   6.0\n 900 .25",
        "mass\txs\n600\t6\n900\t0.25\n",
        "Cross-section,mass\n6,600\n0.25,900\n",
        "mass , xs\n600 , 6\n900 , 0.25\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (path := tmp_path / "theory.csv").write_text(text, encoding="utf-8", newline="")
    assert read_theory(path) == Theory([600, 900], [6, 0.25], "mass")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("600;2,5\n900;1", "line 1"),
        ("600,2,5", "line 1"),
        ("600,,5", "line 1"),
        ("m,x\n600,1\n900", "line 3"),
        ("600,1\n900,nan", "line 2"),
        ("600,1\n600,2", "two cross-sections at 600"),
        ("600,0", "above 0"),
        ("mass,xs\n", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "theory.csv").write_text(text)
    with pytest.raises(InputError, match=f"theory.csv: .*{message}"):
        read_theory(path)


def test_exponentials_and_power_laws_are_interpolated_exactly():
    assert Theory([100, 300], [9, 1]).at(200) == pytest.approx(3)
    assert Theory([1, 10, 1000], [1, 1e-2, 1e-6]).at(100) == pytest.approx(1e-4)
