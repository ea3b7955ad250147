"""A study's titles and captions, escaped so that Snakemake's report shows them as plain text."""

import re

from sqoop.config.protocol import notice
from sqoop.study.grid import Study


def labels(study: Study, output: str) -> dict[str, str]:
    """The label of a table or figure in the report's list.

    Snakemake would read `{x}` as a wildcard, and pastes labels into a <script> unescaped. So an
    invisible character follows each `{` and `<`.
    """
    return {"item": re.sub("[<{]", "\\g<0>\N{WORD JOINER}", study.outputs[output].title)}


def caption(study: Study, output: str | None = None) -> str:
    """An output's caption and the study's notice, as one line of reStructuredText.

    Only markup is escaped, because the report also shows the line as it is. That includes `</` and
    `<!`, which would end or disturb the <script> that Snakemake pastes the line into.
    """
    text = f"{study.outputs[output].caption if output else ''} {notice(study)}"
    markup = r"[\\*`|]|_(?!\w)|:(?=:$)|(?<=<)[/!]"
    line = re.sub(markup, r"\\\g<0>", " ".join(text.split()))
    starts_like_a_list = re.match(r"\W|\w+[.)] ", line)
    return "\\ " + line if starts_like_a_list else line
