"""The `lastgood judge` commands."""

from cyclopts import App

app = App(name="judge", help="Check a model that grades answers against people's labels.")
