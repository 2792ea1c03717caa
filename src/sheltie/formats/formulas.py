"""ROOT formulas that are products and ratios of parameters. They are parsed, never evaluated."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sheltie.errors import InputError
from sheltie.model import NormFactor

MAX_LENGTH = 500  # characters, which bounds how deep the parser recurses
MAX_POWER = 16  # since each power is one more factor on the sample
SPELLINGS = frozendict({"TMath::Power": "pow", "TMath::Sqrt": "sqrt", "^": "**"})


@dataclass(frozen=True, slots=True)
class Product:
    """`constant` × Π parameter^power."""

    constant: float = 1.0
    powers: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.constant < math.inf:
            raise InputError(f"a constant factor must be positive and finite, not {self.constant}")
        if any(abs(power) > MAX_POWER for power in self.powers.values()):
            raise InputError(f"powers above {MAX_POWER} are not supported")

    def __mul__(self, other: Product) -> Product:
        names = {**self.powers, **other.powers}
        powers = {name: self.powers.get(name, 0) + other.powers.get(name, 0) for name in names}
        return Product(self.constant * other.constant, powers)

    def __pow__(self, exponent: float) -> Product:
        if exponent % 1 and any(power % 2 == 0 for power in self.powers.values()):
            raise InputError("the root of a square is an absolute value, which is not supported")
        try:
            constant = self.constant**exponent
        except OverflowError:
            constant = math.inf
        return Product(constant, {name: power * exponent for name, power in self.powers.items()})

    def substitute(self, definitions: Mapping[str, Product]) -> Product:
        """This product with the names that have `definitions` replaced by them."""
        result = Product(self.constant)
        for name, power in self.powers.items():
            result *= definitions.get(name, parameter(name)) ** power
        return result

    def modifiers(self) -> list[NormFactor]:
        """The factors without the constant. A power is a repeated factor."""
        factors = []
        for name, power in self.powers.items():
            if power % 1:
                raise InputError(
                    f"'{name}' has the power {power:g}; only whole powers are supported"
                )
            factors += [NormFactor(name, power=1 if power > 0 else -1)] * int(abs(power))
        return factors


def parameter(name: str) -> Product:
    """The product that is one parameter."""
    return Product(powers={name: 1})


def parse_product(formula: str, arguments: Sequence[str]) -> Product:
    """Read a formula in which `arguments` stand by name, or by position as @0, @1 and so on."""
    if len(formula) > MAX_LENGTH:
        raise InputError(f"the formula is longer than {MAX_LENGTH} characters")
    text = formula.strip()
    for spelling, plain in SPELLINGS.items():
        text = text.replace(spelling, plain)
    # Arguments may have names that Python reserves, such as lambda.
    positions = {name: f"@{index}" for index, name in enumerate(arguments)}
    text = re.sub(r"\b[^\W\d]\w*", lambda word: positions.get(word[0], word[0]), text)
    names = {f"_{index}": name for index, name in enumerate(arguments)}
    try:
        return _product_of(ast.parse(text.replace("@", "_"), mode="eval").body, names)
    except InputError as error:
        raise InputError(f"the formula '{formula}' is not supported: {error}") from None
    except SyntaxError, ValueError, OverflowError, MemoryError:
        raise InputError(f"the formula '{formula}' cannot be read") from None


def _product_of(node: ast.expr, names: Mapping[str, str]) -> Product:
    match node:
        case ast.Constant(int(number) | float(number)):
            return Product(float(number))
        case ast.Name(name) if name in names:
            return parameter(names[name])
        case ast.Name(name):
            raise InputError(f"'{re.sub('^_', '@', name)}' is not among its arguments")
        case ast.BinOp(left, ast.Mult(), right):
            return _product_of(left, names) * _product_of(right, names)
        case ast.BinOp(ast.Constant(int(top)), ast.Div(), ast.Constant(int(bottom))):
            raise InputError(f"{top}/{bottom} may be a division of integers; write {top}./{bottom}")
        case ast.BinOp(left, ast.Div(), right):
            return _product_of(left, names) * _product_of(right, names) ** -1
        case ast.BinOp(base, ast.Pow(), power) | ast.Call(ast.Name("pow"), [base, power], []):
            return _product_of(base, names) ** _exponent_of(power)
        case ast.Call(ast.Name("sqrt"), [base], []):
            return _product_of(base, names) ** 0.5
    raise InputError("only products, ratios and powers of parameters and positive numbers are")


def _exponent_of(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_exponent_of(operand)
    raise InputError("an exponent must be a number")
