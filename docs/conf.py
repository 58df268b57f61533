"""The manual as a site: `sphinx-build -W docs site`."""

import sys
from pathlib import Path

import windvane

sys.path.insert(0, str(Path(__file__).with_name("_site")))

project = html_title = "windvane"
release = windvane.__version__
extensions = ["myst_parser", "api_pages", "manual_pages", "site_checks"]
nitpicky = True

myst_enable_extensions = ["deflist", "dollarmath"]
myst_dmath_allow_space = myst_dmath_allow_digits = False  # as on GitHub, "$5 or $10" is money
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # quotes and dashes in the text are there to be typed
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_domain_indices = html_use_index = False
