"""All that we serve over HTTP: wakes, the mail tools and the metrics, as ASGI apps."""
