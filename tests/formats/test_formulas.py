import pytest

from sheltie import InputError
from sheltie.formats.formulas import Product, parse_product


@pytest.mark.parametrize(
    ("formula", "constant", "powers"),
    [
        ("(@0*@1/@2)", 1, {"a": 1, "lambda": 1, "e5": -1}),
        ("2e5*a/(4*lambda*e5)", 5e4, {"a": 1, "lambda": -1, "e5": -1}),
        ("3*@0^2", 3, {"a": 2}),
        ("TMath::Power(2*@0,-2)", 0.25, {"a": -2}),
        ("sqrt(a)*TMath::Sqrt(a)", 1, {"a": 1}),
        ("1./2*a", 0.5, {"a": 1}),
    ],
)
def test_products(formula, constant, powers):
    assert parse_product(formula, ["a", "lambda", "e5"]) == Product(constant, powers)


@pytest.mark.parametrize(
    "formula",
    [
        *("@0+1", "-@0", "exp(@0)", "@0^@0", "@1", "b", "1/2*a", "sqrt(a*a)", "a/0", "a^99", "(a"),
        *("9.^9999", "__import__('os')", "", "(" * 240 + "a" + ")" * 240, "a*" * 5000 + "a"),
    ],
    ids=lambda formula: formula[:12],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError, match="formula"):
        parse_product(formula, ["a"])
