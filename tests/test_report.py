import pandas as pd
from nbformat import v4

from reidlib.workflow.report import as_page
from scripts.refresh_notebooks import WIDGET


def test_a_page_has_no_dead_link_no_dead_widget_and_no_broken_formula():
    widget = v4.new_output("display_data", {WIDGET: {"model_id": "a"}, "text/plain": "IntSlider()"})
    cells = [
        v4.new_markdown_cell("See [one](01_a.ipynb) and [two](02_b.ipynb)."),
        v4.new_code_cell(outputs=[widget, v4.new_output("stream", text="still here")]),
    ]
    state = {"application/vnd.jupyter.widget-state+json": {"state": {"a": {}}}}
    page = as_page(v4.new_notebook(cells=cells, metadata={"widgets": state}), "00_c", ["00_c", "01_a"])
    assert 'See <a href="01_a.html">one</a> and two.' in page
    assert "still here" in page
    assert not any(part in page for part in (WIDGET, "IntSlider", "html-manager"))
    assert "automatic: false" in page and "automatic: true" not in page


def test_a_name_in_a_table_is_neither_markup_nor_a_formula():
    table = v4.new_output("display_data", {"text/html": pd.DataFrame({"camera": ["<i>$a$"]})._repr_html_()})
    page = as_page(v4.new_notebook(cells=[v4.new_code_cell(outputs=[table])]), "00_c", [])
    assert "&lt;i&gt;$a$" in page.partition('class="dataframe tex2jax_ignore"')[2].partition("</table>")[0]
