"""The site, for `make docs`. Its source is the whole checkout, so that the repository's links work in it."""

import re
from pathlib import Path

from docutils import nodes

from reidlib import __version__

project, release = "reidlib", __version__
author = copyright = "The reidlib developers"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/site/api.rst", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build", "**/results"]

nb_execution_mode = "off"  # the stored outputs, which the tests check
nb_merge_streams = True
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
highlight_language = "none"

default_role = "code"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_transform_request",
}
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
napoleon_use_ivar = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "sphinx_book_theme"
html_theme_options = {"navbar_persistent": []}  # the sidebar has the search box
html_title = f"reidlib {release}"
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
html_extra_path = ["site/index.html"]
html_show_copyright = False


def add_contents(app, name, source):
    """The README is the first page, and so it carries the navigation."""
    if name == root_doc:
        source[0] += "\n" + Path(app.confdir, "site/contents.md").read_text(encoding="utf-8")


def number_notebook(app, doctree):
    """The text calls notebooks by their numbers, so their titles show them."""
    if match := re.match(r"notebooks/(\d+)", app.env.docname):
        doctree.next_node(nodes.title).insert(0, nodes.Text(f"{match[1]}. "))


def as_plain_text(app, what, name, obj, options, lines):
    """In a docstring's prose, |x| is a norm and * is a product.

    Headings and examples are left as they are.
    """
    end = lines.index("Examples") if "Examples" in lines else len(lines)
    lines[:end] = [
        line if re.match(r"\*\*\w+$|[\w, ]+ : ", line) else re.sub(r"`[^`]*`|[|*_]", escape, line)
        for line in lines[:end]
    ]


def escape(match):
    return match[0] if match[0].startswith("`") else "\\" + match[0]


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("doctree-read", number_notebook, priority=400)  # before the navigation takes the titles
    app.connect("autodoc-process-docstring", as_plain_text, priority=400)  # before napoleon
