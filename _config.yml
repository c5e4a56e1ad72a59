title: musicrepro
author: the musicrepro developers
copyright: "2027"
only_build_toc_files: false  # a chapter that is left out keeps a page with the reason
exclude_patterns: [_build]

execute:
  execute_notebooks: "off"  # papermill has run them

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  use_multitoc_numbering: false
  home_page_in_navbar: true

sphinx:
  config:
    # The whole list, to leave out thebe, which loads scripts from elsewhere.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - musicrepro.publish.site
    autodoc_default_options: {exclude-members: "set_fit_request, set_predict_request, set_score_request, set_split_request"}
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: code
    html_context: {default_mode: auto}
    html_css_files: [book.css]
    html_domain_indices: false
    html_js_files: [book.js]
    html_use_index: false
    html_static_path: [book/static]
    html_theme_options: {navbar_persistent: [], use_download_button: true, home_page_in_toc: true}
    myst_heading_anchors: 3
    napoleon_attr_annotations: false
    napoleon_custom_sections: [[Attributes, params_style]]  # keeps the underscore of objective_
    nb_code_prompt_hide: Hide the code
    nb_code_prompt_show: Show the code
    strip_signature_backslash: true
