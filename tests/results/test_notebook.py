"""The notebook view. All data are made up."""

from xml.etree import ElementTree

import pytest

import symfit_rel as sr
from symfit_rel.formula import read_formula
from symfit_rel.results.notebook import model_html


def cells(html):
    rows = ElementTree.fromstring(html).iter("tr")
    texts = [["".join(cell.itertext()) for cell in row] for row in rows]
    return {label: rest for label, *rest in texts}


def test_a_fit_shows_its_formula_estimates_and_notes():
    with pytest.warns(sr.FitWarning):
        fit = sr.fit("a/x", {"x": [1, 2, 4, 5], "y": [4, 2, 1, None]})
    for shown in (fit, sr.Fit.from_json(fit.to_json())):
        html = shown._repr_html_()
        assert r"$$y = \frac{a}{x}$$" in html
        assert float(cells(html)["a"][0]) == 4 and "dropped" in cells(html)["Note"][0]


def test_a_model_shows_its_roles():
    found = cells(model_html(read_formula("a*exp(-k*t)", variables=["t"]), ["a"]))
    assert found == {"Variables": ["t"], "Coefficients": ["a, k"], "Linear in f": ["a"]}


def test_names_are_neither_html_nor_mathematics():
    name = r"<script>$x$ & \(y\)</script>"
    data = {name: [1, 2, 1, 2], "g": ["<img/>", "<img/>", "$b$", "$b$"], "y": [2, 4, 3, 6]}
    html = sr.fit(f"a[g]*`{name}`", data)._repr_html_()
    assert cells(html)["Variables"] == [name] and "a[<img/>]" in cells(html)
    assert not any(text in html for text in ("<script", "<img", "$x$", "$b$", r"\(y"))
