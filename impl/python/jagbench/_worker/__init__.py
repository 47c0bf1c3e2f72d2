"""The Python end of a worker. The C++ loop does the checking and the timing, and calls in here."""
