"""Fits the pages that are read as plain Markdown to the site: its home, formulas and links."""

import re
from collections import Counter

from docutils import nodes
from latex2mathml.converter import convert
from public_names import PAGES, RETURNED, expand
from sphinx import addnodes

NAMES = {
    name: name if name in RETURNED else f"windvane.{name}"
    for names in PAGES.values()
    for name in expand(names)
}
_ENDINGS = Counter(name.rpartition(".")[2] for name in NAMES)
# A lower-case word alone, such as `memory`, is more often an argument than the module.
LINKS = {name: target for name, target in NAMES.items() if "." in name} | {
    short: target
    for name, target in NAMES.items()
    if (short := name.rpartition(".")[2])[0].isupper() and _ENDINGS[short] == 1
}


def start_with_readme(app, page, source):
    if page == "index":
        readme = app.srcdir.parent / "README.md"
        app.env.note_dependency(readme)
        text = re.sub(r"\]\((?!http|#)", "](../", readme.read_text(encoding="utf-8"))
        source[0] = text.replace("](../docs/", "](") + "\n" + source[0]
    source[0] = source[0].replace("](../README.md", "](index.md")


def link_public_names(app, tree):
    for code in list(tree.findall(nodes.literal)):
        name, whole = re.subn(r"^(wv|windvane)\.", "", code.astext().partition("(")[0])
        target = (NAMES if whole else LINKS).get(name)
        if target and isinstance(code.parent, nodes.paragraph):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            code.replace_self(link)
            link += code


def formula(display):
    """Browsers draw MathML themselves, so a formula needs no script and no font from elsewhere."""

    def visit(writer, node):
        spaced = re.sub(r"\\(ln|log|exp)\b(?![_^])", r"\\,\\\1\\,", node.astext())  # as TeX would
        mathml = convert(spaced, display=display)
        block = f'<div class="math-wrapper">{mathml}</div>'
        writer.body.append(block if display == "block" else mathml)
        raise nodes.SkipNode

    return visit, None


def setup(app):
    app.connect("source-read", start_with_readme)
    app.connect("doctree-read", link_public_names)
    app.add_html_math_renderer("mathml", formula("inline"), formula("block"))
