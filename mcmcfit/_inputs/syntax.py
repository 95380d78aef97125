"""From a formula as R's and patsy's users write it to its terms. Nothing is evaluated here."""

import ast
import functools
import math
import re
import tokenize
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import patsy
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from mcmcfit._errors import InputError

MOST_COLUMNS = 5_000
Term = tuple[str, ...]

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf"""(?P<quoted>Q\(\s*(?P<literal>{STRING})\s*\)|`[^`]+`)
    |{STRING}
    |\.?\d[\d.]*(?:[eE][-+]?\d+)?(?![\w.])
    |(?P<word>[\w.][\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*)
        (?=(?P<call>\s*\()|(?P<keyword>\s*=(?!=))|)
    |%in%|%%|%/%|&&|\|\||!=|[^ ]""",
    re.VERBOSE,
)
_FROM_R = {
    "^": "**",
    "%%": "%",
    "%/%": "//",
    "%in%": " in ",
    "&&": "&",
    "||": "|",
    "!": " not ",
    "TRUE": "True",
    "FALSE": "False",
    "as.factor": "factor",
    "as.numeric": "as_numeric",
}
_UNREADABLE = (
    patsy.PatsyError,
    tokenize.TokenError,
    AssertionError,
    RecursionError,
    SyntaxError,
    ValueError,
)
_ALIAS = re.compile(rf"{STRING}|\b_column(\d+)_")


@dataclass(frozen=True)
class Syntax:
    """A formula in which each column is an alias, `_column0_`, whatever its name.

    A term is a tuple of factors, each a Python expression; the intercept is the empty tuple.
    """

    response: str | None
    terms: tuple[Term, ...]
    offsets: tuple[str, ...]
    columns: dict[str, str]
    spellings: tuple[str, ...]

    def spelt(self, code: str) -> str:
        """Code with the columns as the user wrote them."""
        return _spelt(code, self.spellings)


def _spelt(code: str, spellings: Sequence[str]) -> str:
    return _ALIAS.sub(lambda match: spellings[int(match[1])] if match[1] else match[0], code)


def read(text: str, known: Collection[str], dot: Sequence[str] = ()) -> Syntax:
    """`known` names the columns, and `dot` those for which "." stands unless in the response."""
    if not isinstance(text, str) or "~" not in text:
        raise InputError(f'The formula must be text like "y ~ x + z", not {text!r:.80}.')
    aliases: dict[str, str] = {}
    spellings: list[str] = []
    in_response: set[str] = set()
    depth = 0

    # An accent may be stored as part of its letter or after it, and looks the same.
    composed = {unicodedata.normalize("NFC", name): name for name in known if not name.isascii()}

    def column(name: str) -> str:
        return name if name in known else composed.get(unicodedata.normalize("NFC", name), name)

    def alias(name: str, spelling: str) -> str:
        if name not in aliases:
            aliases[name] = f"_column{len(aliases)}_"
            spellings.append(spelling)
        return aliases[name]

    def translate(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        if match["quoted"]:
            name = ast.literal_eval(match["literal"]) if match["literal"] else token[1:-1]
            return alias(column(name), token if match["literal"] else name)
        depth += (token == "(") - (token == ")")
        if token == "~" and not depth:
            in_response.update(aliases)
        if token == ".":
            others = [alias(name, name) for name in dot if name not in in_response]
            return f"({' + '.join(others)})" if others else "1"
        if match["word"] and not match["keyword"]:
            # The longest dotted start that is a column; the rest are its attributes.
            parts = token.split(".")
            for count in range(len(parts) - bool(match["call"]), 0, -1):
                name = ".".join(parts[:count])
                if column(name) in known and (name == token or name not in {"np", "pd"}):
                    return alias(column(name), name) + token[len(name) :]
            if _ALIAS.match(token):
                return alias(token, token)
        return " " if token.isspace() else _FROM_R.get(token, token)

    try:
        response, terms, offsets = _parse(_TOKEN.sub(translate, text))
    except _Misread as error:
        raise InputError(_spelt(str(error), spellings)) from None
    except _UNREADABLE as error:
        said = getattr(error, "message", None) or getattr(error, "msg", None) or str(error)
        reason = _spelt(said or "invalid syntax", spellings)
        mend = quoting_advice(text, known) or "Join terms with +, and put arithmetic inside I()."
        raise InputError(f"The formula {text!r:.200} cannot be read: {reason}. {mend}") from None
    columns = {alias: name for name, alias in aliases.items()}
    return Syntax(response, terms, offsets, columns, tuple(spellings))


def quoting_advice(text: str, known: Collection[str]) -> str:
    """A sentence on the first column that the formula names without the quotes that it needs."""
    bare = re.sub(rf"`[^`]*`|{STRING}", "", text)
    for name in known:
        if name.strip() == name and re.search(r"[^\w.]", name) and name in bare:
            return f"Write the column {name!r} in backticks, as `{name}`."
    return ""


class _Misread(Exception):
    """Valid syntax that would give another model than it seems to. Its text holds aliases."""


@functools.lru_cache(maxsize=64)
def _parse(code: str) -> tuple[str | None, tuple[Term, ...], tuple[str, ...]]:
    tree = parse_formula(code)
    if tree.token is None or any(side.type == "~" for side in tree.args):
        raise ValueError("it needs one ~ between the response and the terms")
    left = code.strip()[: tree.token.origin.start].strip() if len(tree.args) == 2 else ""
    right, _ = _checked(tree.args[-1])
    terms = [tuple(factor.code for factor in term.factors) for term in _terms(right)]
    offsets = [term for term in terms if any(re.match(r"offset\(", code) for code in term)]
    if any(len(term) > 1 for term in offsets):
        raise _Misread("An offset() cannot be part of an interaction. Add it as a term of its own.")
    terms = sorted((term for term in terms if term not in offsets), key=len)
    if left and (patsy.EvalFactor(left).code,) in terms:
        raise _Misread(f"The response {left} is also among the terms. Drop it from the right side.")
    for factor in {left, *(code for term in terms + offsets for code in term)} - {""}:
        top = ast.parse(factor, mode="eval").body
        if factor != left and isinstance(top, ast.BinOp) and isinstance(top.op, ast.BitOr):
            raise _Misread(
                f"The term ({factor}) is not read as a group effect here. Use hregress, hlogit or "
                "hpoisson with group= and random=; for a logical or, write it inside I()."
            )
        if factor != left and isinstance(top, ast.Compare) and isinstance(top.ops[0], ast.In):
            raise _Misread(f"For the test {factor}, write it inside I(); for nesting, write a / b.")
    return left or None, tuple(terms), tuple(term[0] for term in offsets)


def _terms(node: ParseNode) -> list[patsy.Term]:
    return patsy.ModelDesc.from_formula(ParseNode("~", None, [node], node.origin)).rhs_termlist


def _checked(node: ParseNode) -> tuple[ParseNode, int]:
    """The tree with its long sums balanced, since patsy recurses, and a bound on its terms."""
    if not node.args:
        return node, 1
    addends = []
    while node.type == "+" and len(node.args) == 2 and node.args[1].type not in {"ZERO", "ONE"}:
        if node.args[1].type in {"+", "-"}:  # these may add or remove the intercept
            break
        addends.append(_checked(node.args[1]))
        node = node.args[0]
    if addends:
        first, count = _checked(node)
        rest = _sum([tree for tree, _ in reversed(addends)])
        return _sum([first, rest]), _bounded(count + sum(size for _, size in addends))
    args, sizes = zip(*map(_checked, node.args), strict=True)
    node = ParseNode(node.type, node.token, list(args), node.origin)
    if len(args) == 1:
        return node, sizes[0]
    _require_effect(node, sizes[0])
    if node.type == "**":
        power = args[1].token.extra if not args[1].args else ""
        degrees = range(1, min(int(power) if power.isdigit() else 1, sizes[0], 20) + 1)
        return node, _bounded(sum(math.comb(sizes[0], degree) for degree in degrees))
    products = math.prod(sizes) * (node.type in {"*", ":"})
    return node, _bounded(products + sum(sizes) * (node.type != ":"))


def _sum(nodes: list[ParseNode]) -> ParseNode:
    if len(nodes) == 1:
        return nodes[0]
    halves = [_sum(nodes[: len(nodes) // 2]), _sum(nodes[len(nodes) // 2 :])]
    return ParseNode("+", None, halves, nodes[0].origin)


def _bounded(count: int) -> int:
    if count > 2 * MOST_COLUMNS:
        raise _Misread(
            f"The formula expands to more than the {MOST_COLUMNS:,} terms that can be fitted. "
            "Use fewer columns or interactions."
        )
    return count


def _require_effect(node: ParseNode, left_size: int) -> None:
    """Refuse operators that look like arithmetic, but that formula algebra would ignore."""
    left, right = node.args
    written = f"{left.origin.relevant_code()} {node.type} {right.origin.relevant_code()}"
    if node.type == "**" and left_size == 1:
        raise _Misread(f"In a formula, {written} is not a power. Write I({written}).")
    single = left.type == right.type == "PYTHON_EXPR"
    if node.type in "*:" and single and left.token.extra == right.token.extra:
        raise _Misread(
            f"In a formula, {written} is not a square. Write I({left.token.extra} ** 2)."
        )
    if node.type == "-" and right.type == "PYTHON_EXPR":
        code = right.token.extra
        if patsy.Term([patsy.EvalFactor(code)]) not in _terms(left):
            raise _Misread(
                f"The formula removes {code}, which is not among its terms. Check the name; for a "
                f"difference, write it inside I(); put a name that holds a hyphen in backticks."
            )
