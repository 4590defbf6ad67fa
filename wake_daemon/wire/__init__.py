"""The digest and its signatures, defined once for the sender and the receiver."""
