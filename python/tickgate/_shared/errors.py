class StoreError(Exception):
    """The store failed, or gave no reply in time. `__cause__` has the client's error."""


class StoredValueError(StoreError):
    """A key holds a value that is foreign or damaged. It is left as it is, whatever `on_failure` says."""
