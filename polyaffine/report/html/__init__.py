"""One self-contained page: Python works out what is true, and the page's scripts draw it."""
