r"""Maths in a user's titles and labels, such as `$\lambda_{ent} \leq 10^{-2}$`.

Only a small language counts as maths: letters, digits, arithmetic, `^`, `_`, and the commands in
`SYMBOLS`. Anything else between dollar signs stays plain text, so no user's text can run as LaTeX.
"""

import re

from markupsafe import Markup, escape

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
# The LaTeX command of each character.
SYMBOLS = {chr(0x3B1 + index): name for index, name in enumerate(_GREEK.split())} | {
    **{"Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi"},
    **{"Σ": "Sigma", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega", "\N{MINUS SIGN}": "mathord{-}"},
    **{"±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty"},
    **{"\N{MULTIPLICATION SIGN}": "times", "·": "cdot", "→": "to", "\N{SCRIPT SMALL L}": "ell"},
}
_CHARACTERS = {name: character for character, name in SYMBOLS.items() if name.isalpha()}
_COMMAND = rf"\\(?:{'|'.join(_CHARACTERS)})(?![A-Za-z])"
_ATOM = rf"(?:[A-Za-z0-9+\-=<>()\[\],./|]|{_COMMAND})"
_INNER = rf"(?:{_ATOM}|\{{{_COMMAND}\}})"
_GROUP = rf"(?:{_ATOM}|\{{{_INNER}(?: ?{_INNER})*\}})"
_TERM = rf"{_GROUP}(?:_{_GROUP}(?:\^{_GROUP})?|\^{_GROUP}(?:_{_GROUP})?)?"
# As in Pandoc, a closing dollar sign has no space before it and no digit after it, so that
# "$5 and $10" is text.
_FORMULA = re.compile(rf"(?<!\\)(\${_TERM}(?: ?{_TERM})*\$)(?!\d)")


def pieces(text: str) -> list[tuple[str, bool]]:
    """The text cut into pieces, each with whether it is a formula. Those keep their `$` signs."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(_FORMULA.split(text))]


def has_only_formulas(text: str) -> bool:
    """Whether the text has a formula, and no other dollar sign for matplotlib to misread."""
    found = pieces(text)
    return len(found) > 1 and not any("$" in piece for piece, is_maths in found if not is_maths)


def unbreakable(text: str) -> str:
    """The text without spaces in its formulas, so that wrapping it cannot cut one in two."""

    def tight(formula: str) -> str:
        # A space that ends a command's name cannot just go, so the command gets braces instead.
        return re.sub(r"(\\[A-Za-z]+) (?=[A-Za-z])", r"{\1}", formula).replace(" ", "")

    return "".join(tight(piece) if is_maths else piece for piece, is_maths in pieces(text))


def to_html(text: str) -> Markup:
    return Markup().join(_html(piece) if is_maths else piece for piece, is_maths in pieces(text))


def _html(formula: str) -> Markup:
    def script(found: re.Match[str]) -> str:
        tag = "sub" if found[1] == "_" else "sup"
        return f"<{tag}>{found[2].strip('{}')}</{tag}>"

    bare = re.sub(r"\{(\\[A-Za-z]+)\}", r"\1 ", formula[1:-1])
    spelt = re.sub(r"\\([A-Za-z]+)", lambda found: _CHARACTERS[found[1]], bare)
    marked = re.sub(r"([_^])(\{.*?\}|&\w+;|.)", script, str(escape(spelt)))
    marked = re.sub("[{}]", "", marked)
    return Markup(f'<span class="maths">{marked}</span>')
