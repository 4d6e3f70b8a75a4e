"""One self-contained page on what campaigns made and cost."""
