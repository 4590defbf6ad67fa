"""All that we serve over HTTP."""
