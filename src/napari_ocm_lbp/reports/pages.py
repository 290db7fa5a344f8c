"""HTML pages from the templates beside this file. All that is put into one stays text."""

from functools import cache
from typing import Any

import jinja2


def render(template_name: str, /, **values: Any) -> str:
    """Fill in a template. ``base.html`` has the blocks ``title``, ``style`` and ``content``."""
    return _environment().get_template(template_name).render(**values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("napari_ocm_lbp.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
