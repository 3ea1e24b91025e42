"""The manual as a site: sphinx-build docs build/site"""

project = html_title = "feint"
extensions = ["myst_parser"]
myst_heading_anchors = 3  # as GitHub makes them
html_theme = "furo"
html_show_copyright = False
