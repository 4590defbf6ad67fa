"""The two services that carry a wake: the daemon sends it, and the receiver hands it over."""
