"""Tuning the C library's allocator, in a process that is feint's own."""


def keep_buffers_in_heap() -> None:
    """Stop each image's buffers from being paged in afresh, which takes a fifth of an attack's time.

    glibc keeps twice the largest block that was ever freed, for the rest of the process.
    """
    bytes(16 << 20)
