"""matplotlib figures. Nothing here knows of HTML, and nothing uses pyplot."""
