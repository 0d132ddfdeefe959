import time


def eventually(check, seconds=30):
    """The first truthy result of `check`. The limit is generous: it only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"never true: {check.__code__.co_filename}:{check.__code__.co_firstlineno}"
        time.sleep(0.03)
    return result
