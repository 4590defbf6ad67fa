"""`wait`: a process blocks until its seat is woken.

The `client` is that process, the `server` is the receiver's end of its socket, and the `adapter`
gives it the wake.
"""
